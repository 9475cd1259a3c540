// Finds one permutation in a pack, as an engine would before it creates a pipeline state.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include "shaderlink_pack.h"

int main(int argc, char **argv)
{
    std::ifstream file(argc > 1 ? argv[1] : "build/shaders/shaders.pack", std::ios::binary);
    const std::vector<char> pack((std::istreambuf_iterator<char>(file)), std::istreambuf_iterator<char>());

    const shaderlink_define permutation[] = {{"QUALITY", "HIGH"}, {"FOG", "1"}};
    size_t size = 0;
    const void *code = shaderlink_pack_find(pack.data(), pack.size(), "sky", permutation, 2, &size);
    if (!code) {
        std::fprintf(stderr, "sky is not in the pack\n");
        return 1;
    }
    std::printf("sky FOG=1 QUALITY=HIGH: %zu bytes of %.4s\n", size, static_cast<const char *>(code));
    return 0;
}
