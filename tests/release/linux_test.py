"""The static Linux programs."""

import subprocess

import common


class LinuxX64Test(common.ReleaseTest):
    target = "linux-x64"

    def test_is_statically_linked(self) -> None:
        headers = subprocess.check_output(["readelf", "--program-headers", self.program.command[-1]],
                                          text=True)
        self.assertIn("LOAD", headers)
        self.assertNotIn("INTERP", headers)


class LinuxArm64Test(LinuxX64Test):
    target = "linux-arm64"
