#pragma pack_matrix(row_major)
static const float scale = 2;
cbuffer Frame { float4x4 view; };
struct Light { float power; float bright() { return power * scale; } float dim() { return power / 2; } };
template <typename T> struct Box { static const int size = 1; T v; };
float boxed() { return Box<float>::size; }
inline float later();
float early() { return later(); }
inline float later() { return 1; }
Texture2D<float4> map;
float unused() { return 3; }
