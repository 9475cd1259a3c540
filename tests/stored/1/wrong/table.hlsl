#include "table.hlsli"
float4 main() : SV_Target { return N; }
