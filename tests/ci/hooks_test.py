"""The pre-commit hook, the GitHub action, the GitLab job and `--watch`, each run as its host would."""

import base64
import json
import shutil
import signal
import subprocess
import threading

import yaml

from support import (BUILD_DIRECTORY, PROGRAM, ROOT, TempDirectoryTest, create_broken_triangle,
                     create_environment, create_triangle)

CI = ROOT / "integrations/ci"


def restore_sigint_handler():
    """A test run in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class HookTest(TempDirectoryTest):
    def test_pre_commit_rejects_a_broken_asset(self):
        hooks = self.directory / "hooks"
        self.run_command("git", "init", "-q", hooks)
        shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
        self.run_command("git", "add", ".", cwd=hooks)
        identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        self.run_command("git", *identity, "commit", "-qm", "Add the hook", cwd=hooks)
        game = self.directory / "game"
        self.run_command("git", "init", "-q", game)
        environment = create_environment(BUILD_DIRECTORY, PRE_COMMIT_HOME=str(self.directory / "cache"))

        self.write_file("game/notes.txt", "no asset")
        for asset, status, expected_text in ((create_triangle(), 0, "Passed"),
                                             (create_broken_triangle(), 1, "non-finite")):
            self.write_file("game/my 顔.GLTF", asset)
            self.run_command("git", "add", ".", cwd=game)
            log = self.run_command("pre-commit", "try-repo", hooks, "morphlint", cwd=game, env=environment,
                                   status=status)
            self.assertIn(expected_text, log)

        asset = json.loads(create_broken_triangle())
        data = base64.b64decode(asset["buffers"][0]["uri"].partition(",")[2])
        asset["buffers"][0]["uri"] = "data.bin"
        self.write_file("game/split/face.gltf", json.dumps(asset))
        (game / "split/data.bin").write_bytes(data)
        self.write_file("game/tools/firmware.bin", "no buffer")
        cases = (("split/data.bin", 1, "non-finite"), ("tools/firmware.bin", 0, "Passed"))
        for name, status, expected_text in cases:
            log = self.run_command("pre-commit", "try-repo", hooks, "morphlint", "--files", name,
                                   cwd=game, env=environment, status=status)
            self.assertIn(expected_text, log)

    def test_the_action_uses_an_installed_program_or_an_archive_and_takes_paths_as_text(self):
        step = yaml.safe_load((CI / "github/action.yml").read_text())["runs"]["steps"][0]
        self.write_file("my $(art)/a.gltf", create_broken_triangle())
        self.write_file("my $(art)/wip.gltf", "")
        self.write_file("-b.gltf", create_triangle())
        self.run_command("tar", "-czf", "my release.tar.gz", "-C", BUILD_DIRECTORY, "morphlint")
        for directory, release in ((BUILD_DIRECTORY, ""), (self.directory, "my release.tar.gz")):
            environment = create_environment(
                directory, GITHUB_ACTION_PATH=str(CI / "github"), RUNNER_TEMP=str(self.directory),
                MORPHLINT_RELEASE=release, MORPHLINT_PATHS="my $(art)\n-b.gltf\n",
                MORPHLINT_REFERENCE="-b.gltf", MORPHLINT_MIN_SEVERITY="warning", MORPHLINT_SUMMARY="true",
                GITHUB_STEP_SUMMARY=str(self.write_file("step_summary", "")),
                MORPHLINT_ARGS="--exclude w*\n--fail-on warning\n")
            annotations = self.run_command("bash", "-ec", step["run"], env=environment, status=1)
            self.assertIn("::error file=my $(art)/a.gltf,", annotations)
            self.assertRegex((self.directory / "step_summary").read_text(), "(?s)1 of 2 files failed.*→")

    def test_gitlab_job_writes_its_report(self):
        job = yaml.safe_load((CI / "gitlab-ci.yml").read_text())["morphlint"]
        self.write_file("assets/a.gltf", create_triangle())
        self.write_file("assets/b.gltf", create_broken_triangle())
        self.write_file("my art/a.gltf", create_triangle())
        self.write_file("my art/b.gltf", create_triangle())
        for shard, status in (("1", 0), ("2", 1)):
            environment = create_environment(BUILD_DIRECTORY, CI_NODE_INDEX=shard, SOURCE_DIRECTORY="my art",
                                             CI_NODE_TOTAL=str(job["parallel"]))
            self.run_command("bash", "-ec", *job["script"], env=environment, status=status)
            report = self.directory / job["artifacts"]["reports"]["junit"]
            self.assertEqual(report.read_text().count("<failure"), status)
            self.assertIn("→", (self.directory / job["artifacts"]["paths"][0]).read_text())

    def test_watch_reports_an_export_and_ends_on_ctrl_c(self):
        command = [PROGRAM, "--watch", ".", "--format", "concise"]
        with subprocess.Popen(command, cwd=self.directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              text=True, preexec_fn=restore_sigint_handler) as watch:
            timeout = threading.Timer(60, watch.kill)
            timeout.start()
            try:
                self.assertIn("watching", watch.stderr.readline())
                self.write_file("new.gltf", create_broken_triangle())
                self.assertIn("new.gltf: error[non-finite]", watch.stdout.readline())
                watch.send_signal(signal.SIGINT)
                self.assertIn(watch.wait(), (-signal.SIGINT, 128 + signal.SIGINT))
            finally:
                timeout.cancel()
                watch.kill()
