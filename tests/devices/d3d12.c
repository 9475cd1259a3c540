/* Runs a compute shader through Direct3D 12: d3d12 FILE NAME GROUPS BINDING...
   If FILE is a pack, NAME is the shader in it. Each binding's file is read before the run and written after it. */
#define COBJMACROS
#define INITGUID
#define WIDL_C_INLINE_WRAPPERS
#include <vkd3d_utils.h>

#include "binding.h"
#include "shaderlink_pack.h"

static ID3D12Device *device;

static void create_view(struct binding *binding, D3D12_CPU_DESCRIPTOR_HANDLE handle)
{
    D3D12_HEAP_PROPERTIES heap = {D3D12_HEAP_TYPE_CUSTOM, D3D12_CPU_PAGE_PROPERTY_WRITE_BACK, D3D12_MEMORY_POOL_L0};
    D3D12_RESOURCE_DESC description = {
        D3D12_RESOURCE_DIMENSION_BUFFER, 0, (binding->size + 255) & ~255, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0},
        D3D12_TEXTURE_LAYOUT_ROW_MAJOR, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS};
    ID3D12Resource *buffer;
    CHECK(ID3D12Device_CreateCommittedResource(
        device, &heap, 0, &description, D3D12_RESOURCE_STATE_COMMON, NULL, &IID_ID3D12Resource, (void **)&buffer));
    CHECK(ID3D12Resource_Map(buffer, 0, NULL, &binding->mapped));
    memcpy(binding->mapped, binding->content, binding->size);
    if (binding->kind == 'b') {
        D3D12_CONSTANT_BUFFER_VIEW_DESC view = {ID3D12Resource_GetGPUVirtualAddress(buffer), description.Width};
        ID3D12Device_CreateConstantBufferView(device, &view, handle);
    } else if (binding->kind == 't') {
        D3D12_SHADER_RESOURCE_VIEW_DESC view = {
            DXGI_FORMAT_UNKNOWN, D3D12_SRV_DIMENSION_BUFFER, D3D12_DEFAULT_SHADER_4_COMPONENT_MAPPING,
            .Buffer = {0, binding->size / binding->stride, binding->stride}};
        ID3D12Device_CreateShaderResourceView(device, buffer, &view, handle);
    } else {
        D3D12_UNORDERED_ACCESS_VIEW_DESC view = {
            DXGI_FORMAT_UNKNOWN, D3D12_UAV_DIMENSION_BUFFER,
            .Buffer = {0, binding->size / binding->stride, binding->stride}};
        ID3D12Device_CreateUnorderedAccessView(device, buffer, NULL, &view, handle);
    }
}

static ID3D12RootSignature *root_signature_for(const struct binding *bindings, unsigned count)
{
    D3D12_DESCRIPTOR_RANGE ranges[MOST_BINDINGS];
    for (unsigned i = 0; i < count; i++) {
        static const char kinds[] = "tub"; /* In the order of D3D12_DESCRIPTOR_RANGE_TYPE. */
        D3D12_DESCRIPTOR_RANGE_TYPE type = strchr(kinds, bindings[i].kind) - kinds;
        ranges[i] = (D3D12_DESCRIPTOR_RANGE){type, 1, bindings[i].index, bindings[i].space, i};
    }
    D3D12_ROOT_PARAMETER table = {D3D12_ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE, .DescriptorTable = {count, ranges}};
    ID3DBlob *blob;
    ID3D12RootSignature *root;
    CHECK(D3D12SerializeRootSignature(&(D3D12_ROOT_SIGNATURE_DESC){1, &table}, D3D_ROOT_SIGNATURE_VERSION_1, &blob, NULL));
    CHECK(ID3D12Device_CreateRootSignature(
        device, 0, ID3D10Blob_GetBufferPointer(blob), ID3D10Blob_GetBufferSize(blob), &IID_ID3D12RootSignature,
        (void **)&root));
    return root;
}

static void run_and_wait(ID3D12GraphicsCommandList *list)
{
    ID3D12CommandQueue *queue;
    ID3D12Fence *fence;
    CHECK(ID3D12GraphicsCommandList_Close(list));
    CHECK(ID3D12Device_CreateCommandQueue(device, &(D3D12_COMMAND_QUEUE_DESC){0}, &IID_ID3D12CommandQueue, (void **)&queue));
    CHECK(ID3D12Device_CreateFence(device, 0, 0, &IID_ID3D12Fence, (void **)&fence));
    ID3D12CommandQueue_ExecuteCommandLists(queue, 1, (ID3D12CommandList **)&list);
    CHECK(ID3D12CommandQueue_Signal(queue, fence, 1));
    CHECK(ID3D12Fence_SetEventOnCompletion(fence, 1, NULL));
}

int main(int argc, char **argv)
{
    unsigned count = argc - 4;
    struct binding bindings[MOST_BINDINGS];
    for (unsigned i = 0; i < count; i++)
        bindings[i] = read_binding(argv[4 + i]);
    size_t size;
    const void *code = read_file(argv[1], &size);
    if (!memcmp(code, "SLPK", 4))
        CHECK(!(code = shaderlink_pack_find(code, size, argv[2], NULL, 0, &size)));

    CHECK(D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void **)&device));
    D3D12_COMPUTE_PIPELINE_STATE_DESC state = {root_signature_for(bindings, count), {code, size}};
    ID3D12PipelineState *pipeline;
    CHECK(ID3D12Device_CreateComputePipelineState(device, &state, &IID_ID3D12PipelineState, (void **)&pipeline));

    D3D12_DESCRIPTOR_HEAP_DESC views = {D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, count, D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
    ID3D12DescriptorHeap *heap;
    CHECK(ID3D12Device_CreateDescriptorHeap(device, &views, &IID_ID3D12DescriptorHeap, (void **)&heap));
    D3D12_CPU_DESCRIPTOR_HANDLE handle = ID3D12DescriptorHeap_GetCPUDescriptorHandleForHeapStart(heap);
    for (unsigned i = 0; i < count; i++, handle.ptr += ID3D12Device_GetDescriptorHandleIncrementSize(device, views.Type))
        create_view(&bindings[i], handle);

    ID3D12CommandAllocator *allocator;
    ID3D12GraphicsCommandList *list;
    CHECK(ID3D12Device_CreateCommandAllocator(device, 0, &IID_ID3D12CommandAllocator, (void **)&allocator));
    CHECK(ID3D12Device_CreateCommandList(device, 0, 0, allocator, pipeline, &IID_ID3D12GraphicsCommandList, (void **)&list));
    ID3D12GraphicsCommandList_SetComputeRootSignature(list, state.pRootSignature);
    ID3D12GraphicsCommandList_SetDescriptorHeaps(list, 1, &heap);
    ID3D12GraphicsCommandList_SetComputeRootDescriptorTable(list, 0, ID3D12DescriptorHeap_GetGPUDescriptorHandleForHeapStart(heap));
    ID3D12GraphicsCommandList_Dispatch(list, atoi(argv[3]), 1, 1);
    run_and_wait(list);
    write_back(bindings, count);
}
