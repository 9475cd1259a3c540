// One step of gradient descent on each texel's roughness. The gradient comes from loss.slang.
StructuredBuffer<float2> samples : register(t0);
RWStructuredBuffer<float> roughness : register(u0);

float LossGradient(float roughness, float cosine, float measured);

[shader("compute")]
[numthreads(64, 1, 1)]
void main(uint index : SV_DispatchThreadID)
{
    roughness[index] -= 0.01 * LossGradient(roughness[index], samples[index].x, samples[index].y);
}
