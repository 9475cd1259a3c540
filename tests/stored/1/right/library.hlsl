float helper() { return 1; }
export float f() { return helper(); }
