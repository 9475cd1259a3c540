#define ROOT() "CBV(b1)"
float4 main() : SV_Target { return 1; }
