[Differentiable]
float Reflectance(float roughness, no_diff float cosine)
{
    float alpha = roughness * roughness;
    return alpha / (cosine * cosine * (alpha - 1) + 1);
}

[Differentiable]
float Loss(float roughness, no_diff float cosine, no_diff float measured)
{
    float error = Reflectance(roughness, cosine) - measured;
    return error * error;
}

export float LossGradient(float roughness, float cosine, float measured)
{
    var pair = diffPair(roughness);
    bwd_diff(Loss)(pair, cosine, measured, 1);
    return pair.d;
}
