"""Runs the GPU engine with each launch replaced by compiling that kernel for sm_90, and prints its name."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

import gmcnn
from gmcnn.bundle import Bundle
from gmcnn.engines.gpu import GpuEngine
from gmcnn.text.packing import pack


def compile_only(kernel, *arguments, grid, warmup, **options):
    given = list(zip(kernel.params, arguments, strict=True))
    kinds = {name.name: "constexpr" if name.is_constexpr else mangle_type(value) for name, value in given}
    constants = {name.name: value for name, value in given if name.is_constexpr}
    compiled = triton.compile(ASTSource(kernel, kinds, constants), GPUTarget("cuda", 90, 32), options)
    assert compiled.asm["cubin"]
    print(kernel.__name__)


if __name__ == "__main__":
    JITFunction.run = compile_only
    encoded = gmcnn.load("weibo-emotion").encoder.encode(pack(["今天太开心了"]))
    GpuEngine(Bundle.load("weibo-emotion"), "cpu").submit(encoded)
