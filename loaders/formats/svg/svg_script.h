// The JavaScript of our flame graphs: zoom, search, and for a diff the choice of side. It is the same in every graph,
// and it puts names on the page only as text nodes, so nothing from a profile can become code or markup.
#pragma once

extern const char svg_script[];
