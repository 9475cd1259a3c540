// One entry point for each stage of the classic pipeline. It is valid as HLSL and as Slang.
// Any of the hull and domain pair and the geometry shader can be left out of a program.

cbuffer Camera : register(b0) { float4x4 Projection; float Detail; };
Texture2D Albedo : register(t1);
SamplerState Linear : register(s2);

struct Corner {
    float4 at : SV_Position;
    float2 uv : TexCoord0;
    nointerpolation uint material : MATERIAL;
    float3 weights[2] : WEIGHT;
    centroid float4 colour : COLOR1;
    nointerpolation float2 tile : TILE;
};
struct Patch {
    float edges[3] : SV_TessFactor;
    float inside : SV_InsideTessFactor;
    float3 middle : MIDDLE;
};

[shader("vertex")]
Corner Vertex(float4 at : POSITION, float2 uv : TEXCOORD3, uint id : SV_VertexID, uint instance : SV_InstanceID) {
    Corner corner;
    corner.at = mul(Projection, at);
    corner.uv = uv;
    corner.material = id + instance;
    corner.weights[0] = at.xyz;
    corner.weights[1] = at.zyx;
    corner.colour = at;
    corner.tile = uv;
    return corner;
}

Patch Constants(InputPatch<Corner, 3> corners) {
    Patch patch;
    patch.edges[0] = patch.edges[1] = patch.edges[2] = patch.inside = Detail;
    patch.middle = corners[0].weights[1] + corners[1].at.xyz;
    return patch;
}

[shader("hull")] [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")]
[outputcontrolpoints(3)] [patchconstantfunc("Constants")]
Corner Hull(InputPatch<Corner, 3> corners, uint index : SV_OutputControlPointID) { return corners[index]; }

[shader("domain")] [domain("tri")]
Corner Domain(Patch patch, float3 place : SV_DomainLocation, const OutputPatch<Corner, 3> corners) {
    Corner corner = corners[0];
    corner.at = corners[0].at * place.x + corners[1].at * place.y + corners[2].at * place.z;
    corner.colour.xyz += patch.middle * patch.inside * patch.edges[1];
    return corner;
}

[shader("geometry")] [maxvertexcount(3)]
void Geometry(triangle Corner corners[3], inout TriangleStream<Corner> strip) {
    for (int index = 0; index < 3; index++) strip.Append(corners[index]);
}

[shader("pixel")]
float4 Pixel(Corner corner, out float depth : SV_Depth) : SV_Target {
    depth = corner.at.z;
    float4 sum = corner.colour + corner.weights[1].xyzz + corner.material + corner.tile.x;
    return Albedo.Sample(Linear, corner.uv) + sum;
}
