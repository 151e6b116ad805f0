"""A test suite in which one test resets the context under the others, and a kernel silently overruns."""

import unittest

import driver as cuda


class Suite(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cuda.start()
        cls.fill = cuda.kernels()[0]
        cls.stream = cuda.new_stream()

    def test_1_counts_in_64_bits(self):
        counter = cuda.allocate(4)
        cuda.launch(self.fill, counter, 8, stream=self.stream)
        self.assertEqual(cuda.wait(self.stream), 0)

    def test_2_closes_the_device(self):
        cuda.reset()
        self.assertNotEqual(cuda.allocate(4), 0)

    def test_3_launches_unchecked(self):
        cuda.launch(self.fill)
        self.assertEqual(cuda.wait(), 0)

    def test_4_is_innocent(self):
        self.assertEqual(cuda.wait(self.stream), 0)


unittest.main()
