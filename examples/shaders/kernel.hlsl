// Includes the same helpers as brdf.hlsl, so the two link only once those are internalized.
#include "lighting.hlsli"

StructuredBuffer<Surface> surfaces : register(t0);
RWStructuredBuffer<float3> radiance : register(u0);

float3 ShadeGlossy(Surface surface, float3 light, float3 view);

[shader("compute")]
[numthreads(64, 1, 1)]
void main(uint index : SV_DispatchThreadID)
{
    Surface surface = surfaces[index];
    radiance[index] = ShadeGlossy(surface, sunDirection, normalize(cameraPosition)) + 0.1 * SkyColour(surface.normal);
}
