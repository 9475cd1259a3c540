#include "frame.hlsli"

RWTexture2D<float4> image : register(u0);

[RootSignature("CBV(b0), DescriptorTable(UAV(u0))")]
[numthreads(8, 8, 1)]
void main(uint2 pixel : SV_DispatchThreadID)
{
    float3 colour = image[pixel].rgb * exposure;
    image[pixel] = float4(colour / (1 + colour), 1);
}
