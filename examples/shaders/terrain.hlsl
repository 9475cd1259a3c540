#include "frame.hlsli"

struct Factors
{
    float edges[3] : SV_TessFactor;
    float inside : SV_InsideTessFactor;
};

Factors ChooseFactors(InputPatch<Varyings, 3> patch)
{
    float detail = clamp(200 / distance(patch[0].world, cameraPosition), 1, 32);
    Factors factors = { { detail, detail, detail }, detail };
    return factors;
}

[domain("tri")]
[partitioning("fractional_odd")]
[outputtopology("triangle_cw")]
[outputcontrolpoints(3)]
[patchconstantfunc("ChooseFactors")]
Varyings main(InputPatch<Varyings, 3> patch, uint index : SV_OutputControlPointID)
{
    return patch[index];
}
