"""Benchmarks morphlint. bench/README.md defines each metric."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from . import cases, fit, parts, sources, speed
from .cases import Case, InjectionOptions
from .program import Program
from .repairs import RepairAudit
from .score import Score
from .sources.large import create_large_asset
from .sources.public import extract_assets


def create_injection_options(args: argparse.Namespace) -> InjectionOptions:
    return InjectionOptions(args.seed, args.forms, args.only, args.reference)


def iterate_asset_cases(args: argparse.Namespace) -> Iterator[tuple[Path, list[Case]]]:
    """Yields the case directory and the cases of each asset, read from a manifest or generated into a
    temporary directory.
    """
    for directory in args.directories:
        if (directory / cases.MANIFEST).exists():
            for original_case, *damaged in cases.read_manifest(directory):
                if args.reference and original_case.sound and not original_case.reference:
                    sys.exit(f"{directory} was written without --reference")
                if args.asset in f"{original_case.source}/{original_case.asset}":
                    yield directory, [original_case,
                                      *(c for c in damaged if args.only in f"{c.fault} {c.form}")]
            continue
        for source_asset in select_source_assets(directory, args.asset):
            with tempfile.TemporaryDirectory() as temp_directory:
                generated = cases.generate_cases(source_asset, Path(temp_directory),
                                                 create_injection_options(args))
                yield Path(temp_directory), list(generated)


def select_source_assets(directory: Path, name_filter: str) -> list[cases.SourceAsset]:
    if not (assets := cases.find_source_assets(directory)):
        sys.exit(f"{directory} holds no .glb, .gltf or .vrm file")
    return [source_asset
            for source_asset in assets if name_filter in f"{source_asset.source}/{source_asset.name}"]


def create_program(args: argparse.Namespace) -> Program:
    if not shutil.which(args.program):
        sys.exit(f"{args.program} is not a program")
    return Program(args.program, args.jobs)


def run_evaluation(args: argparse.Namespace, result: Score | RepairAudit) -> None:
    program = create_program(args)
    for directory, asset_cases in iterate_asset_cases(args):
        if args.folds:
            program = replace(program, weights_path=args.folds / f"fold{cases.get_fold(asset_cases[0])}.bin")
        result.add_asset(program, directory, asset_cases, args.reference)
    if args.list:
        print(*sorted(result.failures), "", sep="\n")
    result.print_tables()


def run_inject(args: argparse.Namespace) -> None:
    written = [case for directory in args.directories
               for source_asset in select_source_assets(directory, args.asset)
               for case in cases.generate_cases(source_asset, args.output, create_injection_options(args))]
    cases.write_manifest(args.output, written)
    damaged = sum(case.fault is not None for case in written)
    print(f"wrote {damaged} damaged copies of {len(written) - damaged} assets to {args.output}")


def run_quantize(args: argparse.Namespace) -> None:
    cases.write_manifest(args.output, [
        case for source_asset in select_source_assets(args.directory, "")
        for case in cases.generate_quantized_case(source_asset, args.output, args.bits)])


def run_fetch(args: argparse.Namespace) -> None:
    for source in sources.SOURCES:
        if args.source in f"{source.split}/{source.name}":
            print(f"{source.split}/{source.name}: {source.write(args.output, args.cache)} assets", flush=True)


def run_extract(args: argparse.Namespace) -> None:
    if missing := extract_assets(args.clones, args.output):
        sys.exit("\n".join(f"{args.clones / repository} is no clone with the listed commit"
                           for repository in missing))


def run_fit(args: argparse.Namespace) -> None:
    fit.write_weights(*fit.extract_features(args.program, args.directories), args.folds)


def create_parser() -> argparse.ArgumentParser:
    root_parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = root_parser.add_subparsers(required=True, metavar="COMMAND")

    program_flags = argparse.ArgumentParser(add_help=False)
    program_flags.add_argument("program", help="such as build/morphlint")
    program_flags.add_argument("--jobs", type=int, default=1, metavar="N", help="threads for the program")
    program_flags.add_argument("--list", action="store_true", help="also name each file that went wrong")
    program_flags.add_argument("--folds", type=Path, metavar="DIRECTORY",
                               help="cross-validate build/morphlint_folds with the weights that `fit` "
                                    "wrote there")

    injection_flags = argparse.ArgumentParser(add_help=False)
    injection_flags.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY",
                                 help="sound assets, or what `inject` wrote")
    injection_flags.add_argument("--reference", action="store_true", help="compare with the sound asset")
    injection_flags.add_argument("--seed", type=int, default=InjectionOptions.seed)
    injection_flags.add_argument("--forms", type=int, default=InjectionOptions.forms_per_fault, metavar="N",
                                 help="forms of each fault for each asset; 0 for all (default: %(default)s)")
    injection_flags.add_argument("--only", default="", metavar="TEXT",
                                 help="only faults or forms with this name")
    injection_flags.add_argument("--asset", default="", metavar="TEXT",
                                 help="only SOURCE/ASSET with this name")

    command = commands.add_parser("fetch", help="download and generate the sound assets")
    command.add_argument("output", type=Path, help="gets fit/SOURCE and held-out/SOURCE")
    command.add_argument("--source", default="", metavar="TEXT", help="only SPLIT/SOURCE with this name")
    command.add_argument("--cache", type=Path, default=sources.CACHE, help="for downloads (%(default)s)")
    command.set_defaults(run=run_fetch)

    command = commands.add_parser("extract", help="copy the public assets out of git clones")
    command.add_argument("clones", type=Path, help="holds a clone in OWNER/NAME for each repository")
    command.add_argument("output", type=Path, help="gets a directory for each repository")
    command.set_defaults(run=run_extract)

    command = commands.add_parser("score", parents=[program_flags, injection_flags],
                                  help="print recall, misnaming and false alarms")
    command.set_defaults(run=lambda args: run_evaluation(args, Score()))

    command = commands.add_parser("repairs", parents=[program_flags, injection_flags],
                                  help="print what `fix` restores, leaves reported, and hides")
    command.add_argument("--unsafe", action="store_true", help="pass --unsafe to `fix`")
    command.set_defaults(
        run=lambda args: run_evaluation(args, RepairAudit(["--unsafe"] if args.unsafe else [])))

    command = commands.add_parser("inject", parents=[injection_flags],
                                  help="keep damaged copies, to score often")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIRECTORY")
    command.set_defaults(run=run_inject)

    command = commands.add_parser("quantize",
                                  help="write coarsely quantised copies, as sound cases for `fit`")
    command.add_argument("directory", type=Path)
    command.add_argument("--bits", type=int, default=10, help="of the positions (default: %(default)s)")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIRECTORY")
    command.set_defaults(run=run_quantize)

    command = commands.add_parser("parts", parents=[program_flags], help="damage one part of each character")
    command.add_argument("directory", type=Path, metavar="directory",
                         help="sound assets; those of one mesh are passed over")
    command.add_argument("--seed", type=int, default=InjectionOptions.seed)
    command.set_defaults(
        run=lambda args: parts.measure_recall(create_program(args), args.directory, args.seed, args.list))

    command = commands.add_parser("speed", help="time `check` beside its peers; exits 1 if a goal is missed")
    command.add_argument("program")
    command.add_argument("directory", type=Path, metavar="directory", help="assets to check in one process")
    command.add_argument("--large", type=Path, help="an asset in place of the one of 200,000 × 100")
    command.add_argument("--face", type=Path, help="an asset for --deep, in place of the one of 53 targets")
    command.add_argument("--rig", type=Path, help="another, in place of the one of 700")
    command.add_argument("--released", metavar="PROGRAM", help="the first release (default: build it)")
    command.add_argument("--only", nargs="+", choices=speed.SECTIONS, default=speed.SECTIONS)
    command.set_defaults(run=lambda args: sys.exit(speed.measure_speed(args) > 0))

    command = commands.add_parser("large", help="write a sound asset of a given size")
    command.add_argument("output", type=Path)
    command.add_argument("vertices", type=int)
    command.add_argument("targets", type=int)
    command.set_defaults(run=lambda args: create_large_asset(args.vertices, args.targets).save(args.output))

    command = commands.add_parser("fit", help="fit the classifier's weights into src/")
    command.add_argument("program", help="such as build/morphlint_features")
    command.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY", help="what `inject` wrote")
    command.add_argument("--folds", type=Path, metavar="DIRECTORY",
                         help="also write the weights of each fold")
    command.set_defaults(run=run_fit)
    return root_parser


if __name__ == "__main__":
    arguments = create_parser().parse_args()
    arguments.run(arguments)
