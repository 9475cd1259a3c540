// The stages that graphics.hlsl lacks. It is valid as HLSL and as Slang.

struct Item { float3 position; int flags[2]; };
cbuffer Frame : register(b1, space2) { float4x3 narrow; row_major float2x4 wide; Item item; float table[3][2]; };
ConstantBuffer<Item> held : register(b2);
StructuredBuffer<Item> items : register(t3);
ByteAddressBuffer bytes : register(t4);
TextureCube cubes[3] : register(t5);
Texture2D everything[] : register(t0, space1);
Buffer<float> typed : register(t8);
RWTexture2DArray<float4> target : register(u9);
SamplerState state : register(s10);
RaytracingAccelerationStructure scene : register(t11);
RWByteAddressBuffer written : register(u12);
Texture2DMS<float4> samples : register(t13);
RWBuffer<uint> counts : register(u14);

[shader("compute")] [numthreads(8, 4, 2)]
void Compute(uint3 id : SV_DispatchThreadID) {
    target[id] = narrow[0][0] + held.position.x + items[0].position.x + bytes.Load(0) + typed[0] + samples.Load(id.xy, 1)
        + cubes[1].SampleLevel(state, id, 0) + everything[id.x][id.xy];
    written.Store(0, 1);
    counts[0] = 1;
}

struct Task { uint first; };
struct Corner { float4 at : SV_Position; float2 uv : TEXCOORD0; };
struct Face { uint material : MATERIAL; uint layer : SV_RenderTargetArrayIndex; };
groupshared Task task;

[shader("amplification")] [numthreads(2, 1, 1)]
void Amplification() {
    task.first = bytes.Load(0);
    DispatchMesh(1, 1, 1, task);
}

[shader("mesh")] [numthreads(3, 1, 1)] [outputtopology("triangle")]
void Mesh(uint id : SV_GroupIndex, out vertices Corner corners[3], out indices uint3 triangles[1], out primitives Face faces[1]) {
    SetMeshOutputCounts(3, 1);
    corners[id].at = id;
    corners[id].uv = id;
    triangles[0] = uint3(0, 1, 2);
    faces[0].material = 1;
    faces[0].layer = 2;
}

struct Payload { float4 colour; };
struct Hit { float2 place; };

[shader("raygeneration")]
void Generate() {
    RayDesc ray = {float3(0, 0, 0), 0, float3(0, 0, 1), 1};
    Payload carried = {float4(0, 0, 0, 0)};
    TraceRay(scene, 0, 255, 0, 1, 0, ray, carried);
    target[DispatchRaysIndex()] = carried.colour;
}
[shader("intersection")] void Intersect() { Hit hit = {float2(0, 0)}; ReportHit(1, 0, hit); }
[shader("anyhit")] void Any(inout Payload carried, Hit hit) { carried.colour = hit.place.x; }
[shader("closesthit")] void Closest(inout Payload carried, Hit hit) { carried.colour = typed[0]; }
[shader("miss")] void Miss(inout Payload carried) { carried.colour = 0; }
[shader("callable")] void Call(inout Payload carried) { carried.colour = 1; }
