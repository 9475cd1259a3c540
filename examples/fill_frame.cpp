// Fills the constant buffer `Frame` of shaders/include/frame.hlsli through the header that `structs` writes.
#include <cstdio>

#include "shader_types.h"

int main() {
    Frame frame = {};
    for (int index = 0; index < 4; index++) frame.viewProjection[index][index] = 1;
    frame.sunDirection[1] = -1;
    frame.exposure = 1.5f;
    std::printf("Frame has %zu bytes to upload, with exposure %.1f\n", sizeof frame, frame.exposure);
}
