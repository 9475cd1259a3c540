"""Libraries of shaders, and configs that run passes over them."""

HELPER = "float helper(float x) { return x + 1; }\nexport float api(float x) { return helper(x); }\n"
RAYS = """
struct Material { float3 albedo; float roughness; };
cbuffer Secret : register(b0) { float secretMember; };
cbuffer Frame : register(b3) { Material material; };
RWStructuredBuffer<double> counters : register(u0);
RWTexture2D<float4> image : register(u5, space2);
static float scale = material.roughness * 2;
struct Payload { float4 colour; };
struct Hit { float2 uv; };
GlobalRootSignature global = { "CBV(b3)" };
LocalRootSignature local = { "SRV(t1)" };
ProceduralPrimitiveHitGroup group = { "AnyHit", "Closest", "Intersect" };
SubobjectToExportsAssociation association = { "local", "group;Generate" };
RaytracingShaderConfig sizes = { 16, 8 };
RaytracingPipelineConfig1 depth = { 2, RAYTRACING_PIPELINE_FLAG_SKIP_TRIANGLES };
StateObjectConfig flags = { STATE_OBJECT_FLAGS_ALLOW_LOCAL_DEPENDENCIES_ON_EXTERNAL_DEFINITONS };
[shader("raygeneration")] void Generate() { image[DispatchRaysIndex().xy] = scale; }
[shader("anyhit")] void AnyHit(inout Payload p, Hit h) { p.colour = 1; }
[shader("closesthit")] void Closest(inout Payload p, Hit h) { p.colour.rgb = material.albedo; }
[shader("intersection")] void Intersect() { Hit h = { 0.0.xx }; ReportHit(1, 0, h); }
[shader("miss")] void Debug(inout Payload p) { counters[0] /= secretMember; }
export float Scaled(float x) { return x * scale; }
"""
HULL = """
struct V { float4 p : SV_Position; };
struct F { float e[3] : SV_TessFactor; float i : SV_InsideTessFactor; };
F Factors(InputPatch<V, 3> p) { return (F)1; }
[shader("hull")] [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")]
[outputcontrolpoints(3)] [patchconstantfunc("Factors")]
V main(InputPatch<V, 3> p, uint i : SV_OutputControlPointID) { return p[i]; }
"""


def library(tree, source, pipeline, profile="lib_6_6", keys=""):
    return tree.configure(
        f"shaders: {{a: {{source: a.hlsl, profile: {profile}, pipeline: {pipeline}, {keys}}}}}", a=source
    )


def custom(body):
    return f"from dataclasses import dataclass\nfrom shaderlink.ir import dx_metadata as dx\n@dataclass(frozen=True)\nclass P:\n    def run(self, module):\n        {body}\n"
