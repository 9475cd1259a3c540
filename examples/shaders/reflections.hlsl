#include "lighting.hlsli"

RaytracingAccelerationStructure scene : register(t0);
RWTexture2D<float4> reflections : register(u0);
RWTexture2D<uint> hitCounts : register(u1);

struct Payload
{
    float3 colour;
};

TriangleHitGroup opaque = { "", "ClosestHit" };
RaytracingShaderConfig shaderConfig = { 12, 8 };
RaytracingPipelineConfig pipelineConfig = { 1 };

[shader("raygeneration")]
void RayGeneration()
{
    float2 uv = (DispatchRaysIndex().xy + 0.5) / DispatchRaysDimensions().xy;
    RayDesc ray = { cameraPosition, 0.01, normalize(float3(uv * 2 - 1, 1)), 1000 };
    Payload payload = { float3(0, 0, 0) };
    TraceRay(scene, RAY_FLAG_NONE, 0xFF, 0, 1, 0, ray, payload);
    reflections[DispatchRaysIndex().xy] = float4(payload.colour, 1);
}

[shader("closesthit")]
void ClosestHit(inout Payload payload, BuiltInTriangleIntersectionAttributes hit)
{
    Surface surface = { float3(hit.barycentrics, 1), 0.3, -WorldRayDirection(), 0 };
    payload.colour = Diffuse(surface, sunDirection);
}

[shader("miss")]
void Miss(inout Payload payload)
{
    payload.colour = SkyColour(WorldRayDirection());
}

// Only the tools need this one, so the release pipeline cuts it, and `hitCounts` with it.
[shader("miss")]
void DebugMiss(inout Payload payload)
{
    hitCounts[DispatchRaysIndex().xy] += 1;
}
