"""The one part of the build that setup.cfg cannot state: the optional compiled pass."""

from glob import glob

from setuptools import Extension, setup

FOLDER = "sklearn_bp/_network/fused"
# Let the compiler vectorise a loop that has branches, and fuse a multiply with an add.
ARITHMETIC = ["-fno-trapping-math", "-ffp-contract=fast"]

setup(
    ext_modules=[
        Extension(
            "sklearn_bp._network.fused._compiled",
            sources=[f"{FOLDER}/module.cpp"],
            depends=glob(f"{FOLDER}/*.h"),
            extra_compile_args=["-std=c++17", "-O3", "-g0", *ARITHMETIC],
            py_limited_api=True,
            optional=True,
        )
    ]
)
