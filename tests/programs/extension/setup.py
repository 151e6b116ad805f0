"""A PyTorch extension that exists only as source, for the plan that builds one again."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="cuwhy-test-extension",
    version="1.0",
    packages=["cuwhy_test_extension"],
    ext_modules=[CppExtension("cuwhy_test_extension._C", ["module.cc"], libraries=["c10_cuda"])],
    cmdclass={"build_ext": BuildExtension},
)
