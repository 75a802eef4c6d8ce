// Names untangled invocations after the units of the same build's timings page. The two agree, roughly, on how long
// each unit took and on the order in which units began and ended. The names remain guesses.
#pragma once

#include "loaders/formats/rustc/log/log.h"

// The page's units are the build's jobs. Gives a start and a job to each unit that it can pair, and to inexact ones a
// name and candidates. Units are in order of first line. Returns false, having changed nothing, if the page seems to be
// of another build.
bool timings_match(RustBuild *build, const BuildLog *log);
