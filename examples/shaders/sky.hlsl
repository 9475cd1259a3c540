#include "fog.hlsli"

#define LOW 4
#define HIGH 16

float4 main(Varyings input) : SV_Target
{
    float3 direction = normalize(input.world - cameraPosition);
    float3 colour = 0;
    for (int step = 0; step < QUALITY; step++)
        colour += SkyColour(normalize(direction + sunDirection * step / QUALITY)) / QUALITY;
#ifdef FOG
    colour = ApplyFog(colour, input.world);
#endif
    return float4(colour, 1);
}
