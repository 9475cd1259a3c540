#include "lighting.hlsli"

export float3 ShadeMatte(Surface surface, float3 light)
{
    return Diffuse(surface, light);
}

export float3 ShadeGlossy(Surface surface, float3 light, float3 view)
{
    return Diffuse(surface, light) + Specular(surface, light, view);
}

export float3 DebugNormal(Surface surface)
{
    return surface.normal * 0.5 + 0.5;
}
