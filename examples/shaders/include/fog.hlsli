#pragma once
#include "lighting.hlsli"

float3 ApplyFog(float3 colour, float3 world)
{
    float3 offset = world - cameraPosition;
    return lerp(SkyColour(normalize(offset)), colour, exp(-0.02 * length(offset)));
}
