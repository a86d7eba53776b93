"""The jobs that the operators run."""

import shutil
import tempfile
import webbrowser
from pathlib import Path
from typing import Optional

import bpy
from bpy.types import Context, Object

from . import program, results
from .checking import CheckResult, ExportedFile, check_export
from .export import export_objects, get_destination_path, get_export_settings
from .export_losses import find_export_losses, get_exported_keys, get_shape_keys
from .finding import CheckError
from .jobs import Command, Job
from .modifiers import find_modifier_losses


def get_contract_path(context: Context) -> Optional[Path]:
    """Returns the path set in the panel, else NAME.morph.toml beside NAME.blend. It need not exist."""
    if configured_path := context.window_manager.morphlint.contract:
        return Path(bpy.path.abspath(configured_path))
    return Path(bpy.data.filepath).with_suffix(".morph.toml") if bpy.data.filepath else None


def get_config_flags(path: Optional[Path]) -> Command:
    """Returns `--config` for the nearest morphlint.toml above `path`, or `--isolated`."""
    files = [directory / "morphlint.toml" for directory in path.parents] if path else []
    return [next((f"--config={file}" for file in files if file.is_file()), "--isolated")]


def get_slider_ranges(objects: list[Object]) -> program.Ranges:
    """Returns the ranges other than 0 to 1. Keys that share a name get the union of their ranges."""
    ranges: program.Ranges = {}
    for key in (key for obj in objects for key in get_exported_keys(obj)):
        low, high = ranges.get(key.name, (key.slider_min, key.slider_max))
        ranges[key.name] = (min(low, key.slider_min), max(high, key.slider_max))
    return {name: limits for name, limits in ranges.items() if limits != (0, 1)}


def create_temp_directory(name: str) -> Path:
    """Returns an empty directory, kept until the next call with `name` or until Blender exits."""
    directory = Path(bpy.app.tempdir or tempfile.gettempdir()) / f"morphlint-{name}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def _collect_selection(context: Context, result: CheckResult) -> list[Object]:
    """Returns the selected objects, those with shape keys and the active one first. Adds their export losses
    to `result`.
    """
    objects = sorted(context.selected_objects,
                     key=lambda obj: (not get_shape_keys(obj), obj != context.object))
    for obj in objects:
        if obj.mode == "EDIT":
            obj.update_from_editmode()
        result.findings += find_export_losses(obj, get_export_settings(context, obj))
    return objects


def check_selection(context: Context, result: CheckResult) -> Job[str]:
    objects = _collect_selection(context, result)
    names, settings = [obj.name for obj in objects], get_export_settings(context, objects[0])
    custom_range_keys = get_slider_ranges(objects).keys()
    contract = get_contract_path(context)
    if not (context.window_manager.morphlint.contract or (contract and contract.exists())):
        contract = None
    flags = get_config_flags(get_destination_path(objects[0]))
    if contract:
        flags.append(f"--contract={contract}")

    asset = yield from export_objects(context, objects, create_temp_directory("check"))
    yield from check_export(ExportedFile(asset, names, settings, flags), result)
    if contract:
        return f"{result.format_summary()}, against {contract.name}"
    # Without a contract morphlint expects 0 to 1, but a custom slider range shows intent.
    result.findings = [finding for finding in result.findings
                       if finding.rule != "weight-range" or set(finding.key_names) - custom_range_keys]
    return result.format_summary()


def lock_contract(context: Context, result: CheckResult) -> Job[str]:
    objects = _collect_selection(context, result)
    contract, ranges = get_contract_path(context), get_slider_ranges(objects)
    if contract is None:
        raise CheckError("Save the file first, or choose where the contract goes")
    names, settings = [obj.name for obj in objects], get_export_settings(context, objects[0])
    asset = yield from export_objects(context, objects, create_temp_directory("lock"))
    result.findings += find_modifier_losses(ExportedFile(asset, names, settings).get_objects(),
                                            settings, asset)
    if any(finding.severity == "error" for finding in result.findings):
        raise CheckError("Not locked: the export would differ from the viewport. Fix the errors first")
    yield from program.run_lock(asset, contract, ranges)
    return f"Locked {contract.name}"


def open_report(context: Context, result: CheckResult) -> Job[str]:
    """Opens the HTML report for the files of the last check, else for the selection."""
    if results.get_last_arguments():
        result.findings, result.arguments = results.get_findings(context), results.get_last_arguments()
    else:
        yield from check_selection(context, result)
    if result.arguments:
        page = create_temp_directory("report") / "morphlint.html"
        yield from program.run_report(result.arguments, page)
        if not webbrowser.open(page.as_uri()):
            raise CheckError(f"Found no browser to open {page}")
    return result.format_summary()
