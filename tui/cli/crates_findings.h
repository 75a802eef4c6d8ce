// The part of the `crates` report that follows the units: the critical path, the costliest items, and what to change.
#pragma once

#include "core/report/json.h"
#include "core/report/printer.h"
#include "loaders/formats/rustc/units/findings.h"
#include "loaders/formats/rustc/units/labels.h"

// `job_labels` has one for each of the build's jobs.
void crates_findings_print(const Printer *printer, const RustBuild *build, const CriticalPath *path,
                           const UnitLabels *job_labels);

// Adds keys to the open object.
void crates_findings_write(JsonWriter *json, const RustBuild *build, const CriticalPath *path,
                           const UnitLabels *job_labels, size_t limit);
