"""Tests what the scripts install, with mock package managers that only log their calls."""

import os
import shutil
import subprocess
from pathlib import Path

from support import ROOT, TempDirectoryTest, create_environment

INSTALLERS = ("apt-get", "micromamba", "npm")


class SetupTest(TempDirectoryTest):
    def setUp(self):
        super().setUp()
        for name in ("build", "run", "setup", "test"):
            self.write_file(f"scripts/{name}", (ROOT / "scripts" / name).read_text()).chmod(0o755)
        for name in ("package.json", "package-lock.json"):
            self.write_file(f"web/{name}", (ROOT / "web" / name).read_text())
        self.mock_program("sudo", 'exec "$@"')
        self.mock_program("apt-get", "echo ran apt-get >&2")
        self.mock_program("micromamba",
                          'echo ran micromamba >&2; mkdir -p "$5/include"; >"$5/include/meshoptimizer.h"')
        self.mock_program("npm", "echo ran npm >&2; mkdir -p node_modules")
        self.mock_program("cmake", "true")
        for program in ("morphlint", "morphlint_tests"):
            self.write_file(f"build/{program}", '#!/bin/sh\necho "started with $*"').chmod(0o755)

    def mock_program(self, name, body):
        self.write_file(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)

    def run_script(self, *command, status=0):
        environment = create_environment(self.directory / "bin", XDG_CACHE_HOME=str(self.directory),
                                         MORPHLINT_NO_INSTALL="")
        result = subprocess.run(command, cwd=self.directory, env=environment, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def test_each_install_is_announced_first(self):
        self.mock_program("dpkg-query", "true")
        log = self.run_script("scripts/run", "--version")
        for name, installer in zip(("libfmt-dev", "meshoptimizer>=1", "three@"), INSTALLERS):
            self.assertLess(log.index(name), log.index(f"ran {installer}"))
        self.assertNotIn("playcanvas", log)

    def test_nothing_is_installed_twice(self):
        self.assertIn("playcanvas@", self.run_script("scripts/setup", "--npm", "web"))
        self.assertNotIn("ran npm", self.run_script("scripts/run"))
        self.assertNotIn("ran ", self.run_script("scripts/run"))

    def test_no_install_fails_on_missing_debian_packages(self):
        self.mock_program("dpkg-query", "true")
        for script in ("scripts/run", "scripts/test"):
            log = self.run_script(script, "--no-install", status=2)
            self.assertRegex(log, "would install with .*apt-get: .*libfmt-dev")
            self.assertNotIn("ran ", log)

    def test_no_install_fails_on_missing_meshoptimizer(self):
        log = self.run_script("scripts/run", "--no-install", "check", "a.glb", status=2)
        self.assertRegex(log, "would install from conda.*meshoptimizer")
        self.assertNotIn("ran ", log)
        self.assertNotIn("started", log)

    def test_no_install_fails_a_suite_with_missing_packages(self):
        self.run_script("scripts/run")
        self.write_file("tests/needy/run", "#!/bin/sh\nexec scripts/setup no-such-package").chmod(0o755)
        self.mock_program("ctest", "exec tests/needy/run")
        log = self.run_script("scripts/test", "--no-install", status=2)
        self.assertRegex(log, "would install .*no-such-package")
        self.assertNotIn("ran ", log)

    def test_no_compiler_or_tool_comes_from_debian(self):
        self.mock_program("dpkg-query", "true")
        packages = self.run_script("scripts/run").partition("apt-get:")[2].splitlines()[0].split()
        self.assertIn("libfmt-dev", packages)
        self.assertEqual({"g++", "cmake", "nodejs", "npm"} & set(packages), set())

    def configure(self, *options, status=0):
        (self.directory / "bin/cmake").unlink()
        prefix = self.run_command(ROOT / "scripts/setup", "--meshoptimizer-prefix").strip()
        return self.run_script("cmake", "-S", ROOT, "-B", "configured", "-G", "Ninja",
                               f"-DCMAKE_PREFIX_PATH={prefix}", *options, status=status)

    def test_configuring_rejects_an_old_node(self):
        self.mock_program("node", "echo 24.0.0")
        search_path = [*os.get_exec_path(), "/usr/local/bin"]
        directories = [path for path in search_path if Path(path, "node").exists()]
        log = self.configure(f"-DCMAKE_IGNORE_PATH={';'.join(directories)}",
                             f"-DCMAKE_CXX_COMPILER={shutil.which('g++')}",
                             f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}", status=1)
        self.assertIn("requires Node.js 26", log)

    def test_configuring_requires_a_recent_meshoptimizer(self):
        log = self.configure("-DCMAKE_DISABLE_FIND_PACKAGE_meshoptimizer=ON", status=1)
        self.assertIn("requires meshoptimizer 1.0", log)

    def test_configuring_starts_no_installer(self):
        self.assertNotIn("ran ", self.configure())
