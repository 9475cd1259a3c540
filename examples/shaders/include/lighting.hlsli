#pragma once
#include "frame.hlsli"

static const float PI = 3.14159265;

float Distribution(float cosine, float roughness)
{
    float alpha = roughness * roughness;
    float denominator = cosine * cosine * (alpha * alpha - 1) + 1;
    return alpha * alpha / (PI * denominator * denominator);
}

float3 Fresnel(float3 reflectance, float cosine)
{
    return reflectance + (1 - reflectance) * pow(1 - cosine, 5);
}

float3 Diffuse(Surface surface, float3 light)
{
    return surface.albedo * (1 - surface.metalness) * saturate(dot(surface.normal, light)) / PI;
}

float3 Specular(Surface surface, float3 light, float3 view)
{
    float3 halfway = normalize(light + view);
    float3 reflectance = lerp(0.04, surface.albedo, surface.metalness);
    return Fresnel(reflectance, saturate(dot(halfway, view))) *
           Distribution(saturate(dot(surface.normal, halfway)), surface.roughness) / 4;
}

float3 SkyColour(float3 direction)
{
    return lerp(float3(0.8, 0.85, 0.9), float3(0.2, 0.4, 0.9), saturate(direction.y));
}
