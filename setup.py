"""The one part of the build that setup.cfg cannot state: the optional compiled pass."""

from glob import glob

from setuptools import Extension, setup

FOLDER = "sklearn_bp/_network/fused"

setup(
    ext_modules=[
        Extension(
            "sklearn_bp._network.fused._compiled",
            sources=[f"{FOLDER}/module.cpp"],
            depends=glob(f"{FOLDER}/*.h"),
            # With no traps to fear, the compiler may vectorise a loop that has branches.
            extra_compile_args=["-std=c++17", "-O3", "-fno-trapping-math", "-g0"],
            py_limited_api=True,
            optional=True,
        )
    ]
)
