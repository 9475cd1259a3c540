#pragma once

cbuffer Frame : register(b0)
{
    float4x4 viewProjection;
    float3 cameraPosition;
    float time;
    float3 sunDirection;
    float exposure;
};

struct Surface
{
    float3 albedo;
    float roughness;
    float3 normal;
    float metalness;
};

struct Varyings
{
    float4 clip : SV_Position;
    float3 world : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD0;
};
