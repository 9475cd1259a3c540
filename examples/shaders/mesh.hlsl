#include "fog.hlsli"

Texture2D<float4> albedoMap : register(t0);
SamplerState linearSampler : register(s0);

Varyings Vertex(float3 position : POSITION, float3 normal : NORMAL, float2 uv : TEXCOORD0)
{
    Varyings result = { mul(viewProjection, float4(position, 1)), position, normal, uv };
    return result;
}

float4 Pixel(Varyings input) : SV_Target
{
    float4 texel = albedoMap.Sample(linearSampler, input.uv);
#ifdef ALPHA_TEST
    clip(texel.a - 0.5);
#endif
    Surface surface = { texel.rgb, 0.5, normalize(input.normal), 0 };
    float3 view = normalize(cameraPosition - input.world);
    return float4(ApplyFog(Diffuse(surface, sunDirection) + Specular(surface, sunDirection, view), input.world), 1);
}
