float unused() { return 1; }
float4 main() : SV_Target { return 2; }
