#pragma pack_matrix(row_major)
#define ROOT "CBV(b0)"
static const float gain = 3;
float twice(float x) { return x + x; }
float4 main() : SV_Target { return twice(gain); }
