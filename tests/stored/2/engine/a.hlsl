#include "h.hlsli"
float4 main() : SV_Target { Light light = { N }; return light.bright() * view[0]; }
