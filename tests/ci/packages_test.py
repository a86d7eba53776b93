"""The installation and the .deb, both made from the existing build and used outside the checkout."""

import json
import os
import re

from support import BUILD_DIRECTORY, PROGRAM, ROOT, TempDirectoryTest, create_broken_triangle, create_triangle


class PackageTest(TempDirectoryTest):
    def assert_installation_works(self, prefix):
        program = prefix / "bin/morphlint"
        self.write_file("assets/sound.gltf", create_triangle())
        broken = self.write_file("assets/broken.gltf", create_broken_triangle())
        self.assertRegex(self.run_command(program, "--version"), r"\d+\.\d+\.\d+")
        report = json.loads(self.run_command(program, "assets", "--format", "json", status=1))
        self.assertEqual(report["summary"]["files"], 2)
        self.run_command(program, "report", "assets/sound.gltf", "-o", "page.html")
        self.assertIn("sound.gltf", (self.directory / "page.html").read_text())

        self.run_command("cmake", "-S", ROOT / "integrations/packaging/example", "-B", "example", "-G",
                         "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.run_command("cmake", "--build", "example")
        self.assertIn("non-finite: ", self.run_command("example/example", broken, status=1))

        for binary in (program, "example/example"):
            for library in re.findall(r"=> (\S+)", self.run_command("ldd", binary)):
                self.assertTrue(library.startswith((str(prefix), "/lib", "/usr/lib")), library)

    def test_an_installation_works_after_it_is_moved(self):
        self.run_command("cmake", "--install", BUILD_DIRECTORY, "--prefix", self.directory / "first")
        self.assert_installation_works((self.directory / "first").rename(self.directory / "moved"))

    def test_the_deb_works_and_names_its_libraries(self):
        self.run_command("cpack", "--config", BUILD_DIRECTORY / "CPackConfig.cmake", "-B", self.directory)
        [deb] = self.directory.glob("morphlint_*.deb")
        depends = self.run_command("dpkg-deb", "--field", deb, "Depends")
        for library in ("liburiparser", "libdraco", "libstdc++6"):
            self.assertIn(library, depends)
        self.run_command("dpkg-deb", "--extract", deb, "root")
        self.assert_installation_works(self.directory / "root/usr")
        for file in ("man/man1/morphlint.1.gz", "bash-completion/completions/morphlint"):
            self.assertTrue((self.directory / "root/usr/share" / file).is_file(), file)


class ManualTest(TempDirectoryTest):
    EXPECTED_COMPLETIONS = {
        "morphlint ex": ["explain", "export.glb"],
        "morphlint --format j": ["json", "junit"],
        "morphlint export.glb --update": ["--update-baseline"],
        "morphlint check --ignore seam": ["seam-tear"],
        "morphlint explain seam": ["seam-tear"],
        "morphlint inspect ex": ["export.glb"],
        "morphlint eval --weight": ["--weights"],
        "morphlint conformance i": ["init"],
        "morphlint conformance init --fo": ["--force"],
        "morphlint conformance init kit ex": ["export.glb"],
        "morphlint conformance check kit --format j": ["json"],
    }

    def write_completions(self, shell):
        self.write_file("export.glb", "")
        return self.write_file(f"completions.{shell}", self.run_command(PROGRAM, "completions", shell))

    def test_bash_completes(self):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _morphlint; echo "${COMPREPLY[@]}"'
        file = self.write_completions("bash")
        for line, expected in self.EXPECTED_COMPLETIONS.items():
            words = self.run_command("bash", "-c", script, file, *line.split()).split()
            self.assertEqual(sorted(words), expected, line)

    def test_fish_completes(self):
        file = self.write_completions("fish")
        environment = {**os.environ, "HOME": str(self.directory / ".home")}
        for line, expected in self.EXPECTED_COMPLETIONS.items():
            script = f"function morphlint; end; source {file}; complete -C '{line}'"
            lines = self.run_command("fish", "--no-config", "-c", script, env=environment).splitlines()
            self.assertEqual(sorted(item.split("\t")[0] for item in lines), expected, line)

    def test_zsh_is_given_the_flags_of_the_command(self):
        script = 'words=(morphlint eval --); CURRENT=3; _arguments() { print -l -- "$@" }; . "$0"'
        specs = self.run_command("zsh", "-fc", script, self.write_completions("zsh"))
        self.assertIn("--weights=[", specs)
        self.assertNotIn("--baseline", specs)
        nested = script.replace("eval --); CURRENT=3", "conformance init --); CURRENT=4")
        self.assertIn("--force[", self.run_command("zsh", "-fc", nested, self.write_completions("zsh")))

    def test_the_man_page_renders_cleanly_and_has_every_flag(self):
        page = self.write_file("morphlint.1", self.run_command(PROGRAM, "man-page"))
        self.assertEqual(self.run_command("sh", "-c", f"groff -k -man -ww -z {page} 2>&1"), "")
        text = self.run_command("man", "-l", page, env={**os.environ, "MANWIDTH": "200"})
        for command in ("check", "fix", "flower", "conformance init", "conformance check"):
            self.assertIn(f"morphlint {command} [OPTIONS]", text)
            for flag in set(re.findall(r"--[a-z-]+",
                                       self.run_command(PROGRAM, *command.split(), "--help"))) - {"--help"}:
                self.assertIn(flag, text)
