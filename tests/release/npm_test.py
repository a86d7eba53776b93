"""The npm package: its command, ES module and pages, and the hook and CI examples that use it."""

import gzip
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import yaml

import common
from releases import DEV_BUILD, OPTIMISED, ROOT, find_archive


class NpmTest(common.ReleaseTest):
    target = "npm"

    def run_command(self, *command: str | Path, status: int = 0, **variables: str) -> str:
        result = subprocess.run(command, cwd=self.directory,
                                env={**os.environ, "npm_config_offline": "true", **variables},
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def copy_installation(self) -> None:
        shutil.copytree(self.program.directory, self.directory, symlinks=True, dirs_exist_ok=True)

    def test_has_no_dependencies_and_meets_size_limits(self) -> None:
        package = self.program.directory / "node_modules/morphlint"
        manifest = json.loads((package / "package.json").read_text())
        self.assertFalse({"scripts", "dependencies"} & manifest.keys())
        for module in ("core.wasm", "command.wasm") if OPTIMISED else ():
            self.assertLess(len(gzip.compress((package / module).read_bytes())), 3e6)

    def run_node_tests(self, file: str) -> None:
        self.run_command("node", "--test", "--test-reporter=spec", ROOT / file, PROJECT=str(self.directory),
                         MORPHLINT=DEV_BUILD.command[0],
                         CHROMIUM=os.environ.get("CHROMIUM") or shutil.which("chromium") or "")

    def test_the_es_module(self) -> None:
        self.copy_installation()
        self.run_node_tests("integrations/npm/test/module.test.js")

    def test_the_drag_and_drop_page(self) -> None:
        self.run_node_tests("web/test/drop/page.release.js")

    def test_the_flower_studio(self) -> None:
        self.run_node_tests("web/test/flower/studio.release.js")

    def test_watch_reports_an_export_and_ends_on_a_signal(self) -> None:
        (self.directory / "export").mkdir()
        with subprocess.Popen([*self.program.command, "--watch", "export", "--format=concise"],
                              cwd=self.directory,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
            try:
                assert watch.stdout and watch.stderr
                self.assertIn("watching", watch.stderr.readline())
                self.copy_asset("broken.glb", "export/a.glb")
                self.assertIn("absolute-positions", watch.stdout.readline())
            finally:
                watch.terminate()
        self.assertEqual(watch.returncode, -signal.SIGTERM)

    def test_the_hook_uses_the_projects_package(self) -> None:
        hooks = self.directory.with_name("hooks")
        self.run_command("git", "init", "-q", hooks)
        shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
        self.run_command("git", "-C", hooks, "add", ".")
        self.run_command("git", "-C", hooks, "-c", "user.name=test", "-c", "user.email=test@localhost",
                         "commit", "-qm", "Add")
        self.copy_installation()
        self.run_command("git", "init", "-q")
        for asset, status, expected_text in (("sound.glb", 0, "Passed"),
                                             ("broken.glb", 1, "absolute-positions")):
            self.run_command("git", "add", asset)
            self.assertIn(expected_text,
                          self.run_command("pre-commit", "try-repo", hooks, "morphlint-npm", status=status,
                                           PRE_COMMIT_HOME=str(hooks.with_name("cache"))))

    def test_the_action_and_the_gitlab_job_install_it(self) -> None:
        archive = find_archive("npm")
        assert archive
        self.copy_asset("broken.glb", "assets/a.glb")
        self.copy_asset(str(archive), f"tools/{archive.name}")
        examples = ROOT / "integrations/ci"
        step = yaml.safe_load((examples / "github/action.yml").read_text())["runs"]["steps"][0]
        self.assertIn("::error file=assets/a.glb", self.run_command(
            "bash", "-ec", step["run"], status=1, GITHUB_ACTION_PATH=str(examples / "github"),
            MORPHLINT_ARGS="",
            RUNNER_TEMP=str(self.directory.parent), MORPHLINT_RELEASE=f"tools/{archive.name}",
            MORPHLINT_PATHS="assets"))
        job = yaml.safe_load((examples / "gitlab-ci.yml").read_text())["morphlint"]
        self.run_command("bash", "-ec", "\n".join(job["before_script"] + job["script"]), status=1,
                         CI_NODE_TOTAL="1", npm_config_prefix=str(self.directory),
                         PATH=f"{self.directory}/bin:{os.environ['PATH']}")
        self.assertIn("<failure", (self.directory / job["artifacts"]["reports"]["junit"]).read_text())
