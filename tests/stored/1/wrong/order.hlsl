#pragma pack_matrix(ORDER)
float4x4 m;
float4 main() : SV_Target { return m[1]; }
