// Keeps the analysis in step with the explorer's profile and query. The old one stays on screen until the new is ready.
#pragma once

#include "tui/explorer/explorer.h"

// To be called after a change to the profile or the query.
void analysis_job_start(Explorer *explorer);

// The same after the profile has only grown.
void analysis_job_refresh(Explorer *explorer);

// Returns true if a new analysis came on screen. A query that fails is reported, and replaced by the one on screen.
bool analysis_job_collect(Explorer *explorer);
