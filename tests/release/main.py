"""Runs the tests of the named releases. The TESTS environment variable filters them by substring."""

import os
import sys
import unittest

from linux_test import LinuxArm64Test, LinuxX64Test
from npm_test import NpmTest
from windows_test import WindowsTest

loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{os.environ.get('TESTS', '')}*"]
cases = [case for case in (NpmTest, WindowsTest, LinuxX64Test, LinuxArm64Test) if case.target in sys.argv[1:]]
result = unittest.TextTestRunner().run(unittest.TestSuite(map(loader.loadTestsFromTestCase, cases)))
failed = len({getattr(case, "test_case", case).id() for case, _ in result.failures + result.errors})
print(f"{result.testsRun - failed} passed, {failed} failed")
sys.exit(failed > 0)
