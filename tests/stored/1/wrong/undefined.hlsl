static float later();
float uncalled() { return later(); }
float4 main() : SV_Target { return 1; }
