"""Links GLSL and ESSL programs with Mesa's OpenGL on the CPU, and draws with them. Run it as a process of its own.

glslang's linker does not notice an input that no stage writes, and a driver does. Standard input is a JSON list of
programs, each a map from a file extension such as `vert` to its text. Standard output has a result for each.
"""

import ctypes
import functools
import json
import os
import sys
from ctypes import byref, c_char_p, c_float, c_int, c_void_p

STAGES = {"vert": 0x8B31, "tesc": 0x8E88, "tese": 0x8E87, "geom": 0x8DD9, "frag": 0x8B30, "comp": 0x91B9}
SURFACELESS, OPENGL_API, OPENGL_ES_API = 0x31DD, 0x30A2, 0x30A0
MAJOR_VERSION, MINOR_VERSION, END_OF_LIST, LINK_STATUS = 0x3098, 0x30FB, 0x3038, 0x8B82
FRAMEBUFFER, RENDERBUFFER, COLOR_ATTACHMENT, RGBA32F, RGBA, FLOAT = 0x8D40, 0x8D41, 0x8CE0, 0x8814, 0x1908, 0x1406
COLOR_BUFFER_BIT, TRIANGLES, PATCHES, SIZE = 0x4000, 4, 14, 4

os.environ |= {"LIBGL_ALWAYS_SOFTWARE": "1", "MESA_SHADER_CACHE_DISABLE": "true"}
egl = ctypes.CDLL("libEGL.so.1")
for each in (egl.eglGetProcAddress, egl.eglGetPlatformDisplay, egl.eglCreateContext):
    each.restype = c_void_p


def gl(name, *arguments):
    return ctypes.CFUNCTYPE(c_int)(egl.eglGetProcAddress(f"gl{name}".encode()))(*arguments)


@functools.lru_cache(maxsize=1)
def enter_context(is_es):
    display = c_void_p(egl.eglGetPlatformDisplay(SURFACELESS, None, None))
    assert egl.eglInitialize(display, None, None) and egl.eglBindAPI(OPENGL_ES_API if is_es else OPENGL_API)
    attributes = (c_int * 5)(MAJOR_VERSION, 3, MINOR_VERSION, 2, END_OF_LIST)
    assert egl.eglMakeCurrent(display, None, None, c_void_p(egl.eglCreateContext(display, None, None, attributes)))


def log_of(kind, handle):
    gl(f"Get{kind}InfoLog", handle, 4096, None, log := ctypes.create_string_buffer(4096))
    return log.value.decode()


def bind_new(kind, *target):
    gl(f"Gen{kind}s", 1, byref(handle := c_int()))
    gl(f"Bind{kind}", *target, handle)
    return handle


def draw(program, primitive):
    """Draw three vertices without attributes. Gives the colour of each pixel, from the bottom row up."""
    bind_new("VertexArray")
    bind_new("Framebuffer", FRAMEBUFFER)
    target = bind_new("Renderbuffer", RENDERBUFFER)
    gl("RenderbufferStorage", RENDERBUFFER, RGBA32F, SIZE, SIZE)
    gl("FramebufferRenderbuffer", FRAMEBUFFER, COLOR_ATTACHMENT, RENDERBUFFER, target)
    gl("Viewport", 0, 0, SIZE, SIZE)
    gl("Clear", COLOR_BUFFER_BIT)
    gl("UseProgram", program)
    gl("DrawArrays", primitive, 0, 3)
    gl("ReadPixels", 0, 0, SIZE, SIZE, RGBA, FLOAT, pixels := (c_float * 4 * SIZE * SIZE)())
    return [[[round(value, 3) for value in pixel] for pixel in row] for row in pixels]


def result_of(texts, is_drawn):
    version = next(iter(texts.values())).partition("\n")[0]
    enter_context(version.endswith((" es", " 100")))
    program, said = gl("CreateProgram"), ""
    for stage, text in texts.items():
        shader = gl("CreateShader", STAGES[stage])
        gl("ShaderSource", shader, 1, byref(c_char_p(text.encode())), None)
        gl("CompileShader", shader)
        gl("AttachShader", program, shader)
        said += log_of("Shader", shader)
    gl("LinkProgram", program)
    gl("GetProgramiv", program, LINK_STATUS, byref(is_linked := c_int()))
    if not is_linked:
        return said + log_of("Program", program)
    return draw(program, PATCHES if "tese" in texts else TRIANGLES) if is_drawn else "linked"


if __name__ == "__main__":
    json.dump([result_of(texts, "--draw" in sys.argv) for texts in json.load(sys.stdin)], sys.stdout)
