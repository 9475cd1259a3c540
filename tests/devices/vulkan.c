/* Runs a compute shader through Vulkan: vulkan FILE ENTRY GROUPS BINDING...
   All bindings are in set 0. Each one's file is read before the run and written after it. */
#include <vulkan/vulkan.h>

#include "binding.h"

#define INFO(type, name, ...) &(type){VK_STRUCTURE_TYPE_##name, __VA_ARGS__}

static VkDevice device;

static VkDescriptorType type_of(const struct binding *binding)
{
    return binding->kind == 'b' ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

static void bind_buffer(struct binding *binding, VkDescriptorSet set)
{
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkMemoryRequirements needs;
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    CHECK(vkCreateBuffer(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = binding->size, .usage = usage), NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    /* A device on the CPU has one type of memory, which the host sees. */
    CHECK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size), NULL, &memory));
    CHECK(vkBindBufferMemory(device, buffer, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &binding->mapped));
    memcpy(binding->mapped, binding->content, binding->size);
    VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
    vkUpdateDescriptorSets(device, 1, INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set,
        .dstBinding = binding->index, .descriptorCount = 1, .descriptorType = type_of(binding), .pBufferInfo = &whole), 0, NULL);
}

static void create_device(void)
{
    VkInstance instance;
    VkPhysicalDevice first;
    CHECK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &first));
    CHECK(vkCreateDevice(first, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
        .pQueuePriorities = &(float){1})), NULL, &device));
}

int main(int argc, char **argv)
{
    unsigned count = argc - 4;
    struct binding bindings[MOST_BINDINGS];
    VkDescriptorSetLayoutBinding slots[MOST_BINDINGS];
    VkDescriptorPoolSize sizes[MOST_BINDINGS];
    for (unsigned i = 0; i < count; i++) {
        bindings[i] = read_binding(argv[4 + i]);
        CHECK(bindings[i].space);
        slots[i] = (VkDescriptorSetLayoutBinding){bindings[i].index, type_of(&bindings[i]), 1, VK_SHADER_STAGE_COMPUTE_BIT};
        sizes[i] = (VkDescriptorPoolSize){type_of(&bindings[i]), 1};
    }
    size_t size;
    const uint32_t *code = read_file(argv[1], &size);
    create_device();

    VkShaderModule module;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    CHECK(vkCreateShaderModule(device, INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code), NULL, &module));
    CHECK(vkCreateDescriptorSetLayout(device, INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = count, .pBindings = slots), NULL, &set_layout));
    CHECK(vkCreatePipelineLayout(device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1, .pSetLayouts = &set_layout), NULL, &layout));
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
        .stage = *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .module = module, .pName = argv[2]), .layout = layout), NULL, &pipeline));

    VkDescriptorPool descriptors;
    VkDescriptorSet set;
    CHECK(vkCreateDescriptorPool(device, INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
        .poolSizeCount = count, .pPoolSizes = sizes), NULL, &descriptors));
    CHECK(vkAllocateDescriptorSets(device, INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = descriptors, .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    for (unsigned i = 0; i < count; i++)
        bind_buffer(&bindings[i], set);

    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = 0), NULL, &pool));
    CHECK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool, .commandBufferCount = 1), &commands));
    CHECK(vkBeginCommandBuffer(commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, atoi(argv[3]), 1, 1);
    CHECK(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    write_back(bindings, count);
}
