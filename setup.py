"""The one part of the build that setup.cfg cannot state: the optional compiled pass."""

import sysconfig
from glob import glob

from setuptools import Extension, setup

FOLDER = "sklearn_bp/_network/fused"
# These come after the user's flags, and undo -ffast-math and -Ofast. Those would break
# exp, and when linking would make the whole process round tiny numbers to zero.
EXACT = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations"]
# Let the compiler vectorise a loop that has branches, and fuse a multiply with an add.
ARITHMETIC = ["-fno-trapping-math", "-ffp-contract=fast"]
# One wheel serves every Python from 3.11. Free-threaded builds have no such stable ABI.
ABI3 = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}

setup(
    options={"bdist_wheel": ABI3},
    ext_modules=[
        Extension(
            "sklearn_bp._network.fused._compiled",
            sources=[f"{FOLDER}/module.cpp"],
            depends=glob(f"{FOLDER}/*.h"),
            extra_compile_args=["-std=c++17", "-g0", *EXACT, *ARITHMETIC],
            extra_link_args=EXACT,
            py_limited_api=True,
            optional=True,  # a compiler that fails leaves the work to numpy
        )
    ],
)
