template <int Size> struct Table { static const int size = Size; };
int uncalled() { return Table<9>::size; }
