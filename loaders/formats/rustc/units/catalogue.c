#include "loaders/formats/rustc/units/catalogue.h"

static const PassInfo PASSES[] = {
    {"parse_crate", NULL, "Parses the crate's root file. Slow only for huge or generated sources.", 0, 0},
    {"attributes_injection", NULL, "Adds attributes given on the command line.", 0, 0},
    {"incr_comp_prepare_session_directory", NULL, "Sets up the incremental cache. Slow on network or scanned disks.", 0,
     0},
    {"incr_comp_garbage_collect_session_directories", NULL,
     "Deletes old incremental caches. Slow on network or scanned disks.", 0, 0},
    {"recursion_limit", NULL, "Reads the crate's limit attributes.", 0, 0},
    {"plugin_loading", NULL, "Loads compiler plugins.", 0, 0},
    {"plugin_registration", NULL, "Registers compiler plugins.", 0, 0},
    {"setup_global_ctxt", WORDS("create_global_ctxt"),
     "Sets up the compiler's tables. Grows with the incremental cache.", 0, 0},
    {"crate_injection", WORDS("configure_and_expand"), "Adds the standard library and its prelude.", 0, 0},
    {"pre_AST_expansion_lint_checks", WORDS("macro_expand_crate", "configure_and_expand"),
     "Runs lints on each file before macros are expanded.", PASS_REPEATS, 1},
    {"expand_crate", WORDS("macro_expand_crate"), "Expands macros. Slow with many derives or heavy procedural macros.",
     PASS_HAS_ITEMS, 1},
    {"check_unused_macros", WORDS("macro_expand_crate"), "Looks for macros that are never used.", 0, 1},
    {"macro_expand_crate", WORDS("configure_and_expand"),
     "Loads modules, expands macros. Slow with many derives or heavy proc macros.", PASS_HAS_ITEMS, 0},
    {"maybe_building_test_harness", WORDS("configure_and_expand"),
     "Generates the test runner. Grows with the number of tests.", 0, 0},
    {"AST_validation", WORDS("configure_and_expand"),
     "Checks syntax rules after expansion. Grows with the expanded code.", 0, 0},
    {"maybe_create_a_macro_crate", WORDS("configure_and_expand"), "Lists the macros of a procedural macro crate.", 0,
     0},
    {"finalize_imports", WORDS("resolve_crate"), "Settles `use` items. Slow with many glob imports.", 0, 1},
    {"resolve_access_levels", WORDS("resolve_crate"), "Works out what is public. Slow with many re-exports.", 0, 1},
    {"compute_effective_visibilities", WORDS("resolve_crate"), "Works out what is public. Slow with many re-exports.",
     0, 1},
    {"check_hidden_glob_reexports", WORDS("resolve_crate"), "Lints re-exports. Grows with glob re-exports.", 0, 1},
    {"lint_reexports", WORDS("resolve_crate"), "Lints re-exports. Grows with glob re-exports.", 0, 1},
    {"finalize_macro_resolutions", WORDS("resolve_crate"),
     "Confirms what each macro name meant. Grows with macro calls.", 0, 1},
    {"late_resolve_crate", WORDS("resolve_crate"),
     "Resolves names in bodies and doc links. Grows with the expanded code.", 0, 1},
    {"resolve_main", WORDS("resolve_crate"), "Finds the main function.", 0, 1},
    {"resolve_check_unused", WORDS("resolve_crate"), "Looks for unused imports. Grows with their number.", 0, 1},
    {"resolve_report_errors", WORDS("resolve_crate"),
     "Reports unresolved names. Slow when it searches for suggestions.", 0, 1},
    {"resolve_postprocess", WORDS("resolve_crate"), "Finishes loading dependencies. Grows with their number.", 0, 1},
    {"resolve_crate", WORDS("configure_and_expand"),
     "Resolves names. Slow with much expanded code or many glob imports.", 0, 0},
    {"write_dep_info", NULL, "Writes the list of source files for cargo.", 0, 0},
    {"complete_gated_feature_checking", WORDS("configure_and_expand"),
     "Checks for unstable syntax. Grows with the expanded code.", 0, 0},
    {"early_lint_checks", WORDS("configure_and_expand"), "Runs lints on the syntax tree. Grows with the expanded code.",
     0, 0},
    {"configure_and_expand", NULL, "Expands macros and resolves names. Slow with heavy procedural macros.", 0, 0},
    {"prepare_outputs", NULL, "Chooses output files and writes the list of sources.", 0, 0},
    {"blocked_on_dep_graph_loading", NULL, "Waits for the incremental cache to load. Grows with its size.", 0, 0},
    {"hir_lowering", NULL, "Lowers the syntax tree to HIR. Grows with the expanded code.", 0, 0},
    {"dep_graph_tcx_init", WORDS("create_global_ctxt"), "Sets up incremental tracking.", 0, 0},
    {"create_global_ctxt", NULL, "Sets up the compiler's tables. Grows with the crate.", 0, 0},
    {"drop_ast", NULL, "Frees the syntax tree. Grows with the expanded code.", 0, 0},
    {"looking_for_entry_point", WORDS("misc_checking_1"),
     "Finds main; may pay for lowering to HIR. Grows with the expanded code.", 0, 1},
    {"check_externally_implementable_items", WORDS("misc_checking_1"), "Checks items that another crate may implement.",
     0, 1},
    {"looking_for_plugin_registrar", WORDS("misc_checking_1"), "Finds a compiler plugin's entry point.", 0, 1},
    {"looking_for_derive_registrar", WORDS("misc_checking_1"),
     "Finds proc macros; may pay for lowering to HIR. Grows with expanded code.", 0, 1},
    {"unused_lib_feature_checking", WORDS("misc_checking_1", "misc_checking_3"),
     "Checks feature and stability attributes.", 0, 1},
    {"misc_checking_1", NULL, "Checks attributes, loops and stability. Grows with the number of items.", 0, 0},
    {"type_collecting", WORDS("type_check_crate"), "Works out the type of each item. Grows with the number of items.",
     0, 1},
    {"impl_wf_inference", WORDS("type_check_crate"), "Checks the parameters of impls. Grows with their number.", 0, 1},
    {"unsafety_checking", WORDS("coherence_checking"), "Checks unsafe impls.", 0, 2},
    {"orphan_checking", WORDS("coherence_checking"), "Checks the orphan rule for impls.", 0, 2},
    {"coherence_checking", WORDS("type_check_crate"),
     "Checks items and that impls do not overlap. Slow with many trait impls.", PASS_HAS_ITEMS, 1},
    {"wf_checking", WORDS("type_check_crate"), "Checks that types are well formed. Slow with complex trait bounds.",
     PASS_HAS_ITEMS, 1},
    {"item_types_checking", WORDS("type_check_crate"),
     "Checks item signatures. Slow with large async fns and impl Trait.", PASS_HAS_ITEMS, 1},
    {"item_bodies_checking", WORDS("type_check_crate"),
     "Infers types in bodies. Slow with complex traits and long functions.", PASS_HAS_ITEMS, 1},
    {"emit_ast_lowering_delayed_lints", NULL, "Reports lints found while lowering to HIR.", 0, 1},
    {"type_check_crate", NULL, "Infers and checks types. Slow with complex trait bounds and long functions.",
     PASS_HAS_ITEMS, 0},
    {"match_checking", WORDS("misc_checking_2"), "Checks that matches are exhaustive. Slow with huge matches.", 0, 1},
    {"liveness_and_intrinsic_checking", WORDS("misc_checking_2"),
     "Looks for unused variables. Slow with very long functions.", 0, 1},
    {"misc_checking_2", NULL, "Checks matches and liveness. Slow with huge matches.", 0, 0},
    {"MIR_borrow_checking", NULL, "Builds MIR and checks borrows. Slow with very long or async functions.",
     PASS_HAS_ITEMS, 0},
    {"MIR_effect_checking", NULL, "Checks unsafety and constants in MIR. Grows with the amount of code.",
     PASS_HAS_ITEMS, 0},
    {"layout_testing", NULL, "Serves the compiler's own layout tests.", 0, 0},
    {"abi_testing", NULL, "Serves the compiler's own ABI tests.", 0, 0},
    {"death_checking", WORDS("misc_checking_3"), "Looks for dead code. Grows with the number of items.", 0, 1},
    {"crate_lints", WORDS("lint_checking"), "Runs whole-crate lints. Grows with the amount of code.", 0, 2},
    {"module_lints", WORDS("lint_checking"), "Runs lints on each module. Grows with the amount of code.", 0, 2},
    {"lint_checking", WORDS("misc_checking_3"), "Runs lints. Grows with the amount of code; clippy adds many.", 0, 1},
    {"privacy_checking_modules", WORDS("misc_checking_3"),
     "Checks that private items stay private. Grows with the code.", 0, 1},
    {"check_lint_expectations", WORDS("misc_checking_3"), "Checks #[expect] attributes.", 0, 1},
    {"misc_checking_3", NULL, "Checks privacy, dead code and lints. Grows with the amount of code.", 0, 0},
    {"monomorphization_collector_root_collections", WORDS("generate_crate_metadata", "codegen_crate"),
     "Finds the functions that need machine code. Grows with their number.", 0, 1},
    {"monomorphization_collector_graph_walk", WORDS("generate_crate_metadata", "codegen_crate"),
     "Instantiates generics. Slow when generic code is used with many types.", PASS_HAS_ITEMS, 1},
    {"partition_and_assert_distinct_symbols", WORDS("generate_crate_metadata", "codegen_crate"),
     "Splits code into codegen units. Grows with generic instantiations.", 0, 1},
    {"generate_crate_metadata", NULL, "Optimises MIR and writes .rmeta. Slow with much generic or inline code.",
     PASS_LIBRARY | PASS_HAS_ITEMS, 0},
    {"write_compressed_metadata", WORDS("codegen_crate"), "Embeds metadata in a dynamic library.", 0, 1},
    {"write_allocator_module", WORDS("codegen_crate"), "Generates the allocator's entry points.", 0, 1},
    {"find_cgu_reuse", WORDS("codegen_crate"), "Finds codegen units that have not changed. Grows with the crate.", 0,
     1},
    {"compile_first_CGU_batch", WORDS("codegen_crate"),
     "Turns the first codegen units into LLVM IR. Grows with instantiations.", 0, 1},
    {"codegen_to_LLVM_IR", WORDS("codegen_crate"), "Turns MIR into LLVM IR. Slow with many generic instantiations.",
     PASS_CODEGEN | PASS_HAS_ITEMS, 1},
    {"codegen_crate", NULL, "Generates LLVM IR and waits for LLVM. Slow with many instantiations.",
     PASS_CODEGEN | PASS_HAS_ITEMS, 0},
    {"assert_dep_graph", WORDS("serialize_dep_graph", "codegen_crate"), "Serves the compiler's own incremental tests.",
     0, 1},
    {"check_dirty_clean", WORDS("serialize_dep_graph"), "Serves the compiler's own incremental tests.", 0, 1},
    {"check_clean", WORDS("serialize_dep_graph"), "Serves the compiler's own incremental tests.", 0, 1},
    {"incr_comp_serialize_dep_graph", WORDS("incr_comp_persist_dep_graph"),
     "Flattens the incremental graph. Grows with the crate.", 0, 2},
    {"incr_comp_encode_serialized_dep_graph", WORDS("incr_comp_encode_dep_graph"),
     "Encodes the incremental graph. Grows with the crate.", 0, 3},
    {"incr_comp_encode_dep_graph", WORDS("incr_comp_persist_dep_graph"),
     "Encodes the incremental graph. Grows with the crate.", 0, 2},
    {"incr_comp_persist_dep_graph", WORDS("serialize_dep_graph"), "Saves the incremental graph. Grows with the crate.",
     0, 1},
    {"encode_query_results_for", WORDS("encode_query_results"),
     "Encodes one query's results for the incremental cache.", PASS_REPEATS, 4},
    {"encode_query_results", WORDS("incr_comp_serialize_result_cache"),
     "Encodes results for the incremental cache. Grows with the crate.", 0, 3},
    {"encode_query_values", WORDS("incr_comp_serialize_result_cache"),
     "Encodes results for the incremental cache. Grows with the crate.", 0, 3},
    {"incr_comp_serialize_result_cache", WORDS("incr_comp_persist_result_cache"),
     "Encodes the incremental cache. Grows with the crate.", 0, 2},
    {"incr_comp_persist_result_cache", WORDS("serialize_dep_graph"),
     "Saves the incremental cache. Slow for large crates and slow disks.", 0, 1},
    {"serialize_dep_graph", NULL, "Saves incremental state. CARGO_INCREMENTAL=0 spares one-off builds this.", 0, 0},
    {"free_global_ctxt", NULL, "Frees the compiler's tables. Grows with its memory use.", 0, 0},
    {"LLVM_module_optimize_function_passes", NULL, "Optimises one codegen unit's functions. Slow at a high opt-level.",
     PASS_PARALLEL | PASS_REPEATS, 0},
    {"LLVM_module_optimize_module_passes", NULL, "Optimises one codegen unit. Slow at a high opt-level.",
     PASS_PARALLEL | PASS_REPEATS, 0},
    {"LLVM_module_codegen", NULL, "Emits one codegen unit's machine code. Slow with much IR.",
     PASS_PARALLEL | PASS_REPEATS, 0},
    {"LLVM_thinlto", NULL, "Optimises across codegen units. Slow with much IR; lto = \"off\" skips it.",
     PASS_PARALLEL | PASS_HAS_ITEMS, 0},
    {"LLVM_passes", NULL, "LLVM optimises and emits code. Slow with much IR or a high opt-level.",
     PASS_PARALLEL | PASS_HAS_ITEMS, 0},
    {"join_worker_thread", WORDS("finish_ongoing_codegen"), "Waits for LLVM's threads to end.", 0, 1},
    {"LLVM_fatlto", WORDS("finish_ongoing_codegen"),
     "Optimises the whole program on one thread. lto = \"thin\" is faster.", PASS_HAS_ITEMS, 1},
    {"copy_all_cgu_workproducts_to_incr_comp_cache_dir", WORDS("finish_ongoing_codegen"),
     "Copies objects to the incremental cache. Slow without hard links.", 0, 1},
    {"finish_ongoing_codegen", NULL, "Waits for LLVM. Slow with a high opt-level, LTO or few codegen units.",
     PASS_HAS_ITEMS, 0},
    {"serialize_work_products", WORDS("link"), "Lists the objects in the incremental cache.", 0, 1},
    {"incr_comp_finalize_session_directory", WORDS("link"),
     "Publishes the incremental cache. Slow on network or scanned disks.", 0, 1},
    {"link_binary_check_files_are_writeable", WORDS("link_binary"), "Checks that the outputs can be written.", 0, 3},
    {"link_rlib", WORDS("link_binary"), "Packs objects into an .rlib. Grows with code and debug info.", 0, 3},
    {"run_linker", WORDS("link_binary"), "Runs the linker. Slow with much debug info; lld and mold are faster.", 0, 3},
    {"link_binary_remove_temps", WORDS("link_binary"),
     "Deletes temporary objects. Grows with the number of codegen units.", 0, 3},
    {"link_binary", WORDS("link_crate"), "Links or packs the output. Slow with much debug info or a slow linker.", 0,
     2},
    {"link_crate", WORDS("link"), "Links or packs the output. Slow with much debug info or a slow linker.", 0, 1},
    {"llvm_dump_timing_file", WORDS("link"), "Writes LLVM's own timings, if they were asked for.", 0, 1},
    {"link", NULL, "Produces the output file. Slow with much debug info or a slow linker.", 0, 0},
    // The phases of cargo's timings page, which knows no passes.
    {"frontend", NULL, "Checks the crate and writes its metadata. Crates that use it wait for this.", PASS_HAS_ITEMS,
     0},
    {"backend", NULL, "Generates machine code. Slow with many generics or a high opt-level.", PASS_HAS_ITEMS, 0},
    {"compile_and_link", NULL, "A whole unit. `perfwalk cargo build` shows its passes.", 0, 0},
    {"run_build_script", NULL, "Runs build.rs. Slow when it compiles C or generates code.", 0, 0},
    // What a self-profile has of the threads of -Zthreads.
    {"other_threads", NULL, "Queries that ran on the compiler's other threads, outside any pass.", PASS_PARALLEL, 0},
    {"total", NULL, "One whole run of the compiler.", PASS_TOTAL, 0},
};

// Passes that run inside these others in some releases only.
static const struct {
    const char *name;
    Words parents;
} OCCASIONAL_PARENTS[] = {
    {"complete_gated_feature_checking", WORDS("looking_for_entry_point", "looking_for_derive_registrar")},
    {"drop_ast", WORDS("looking_for_entry_point", "looking_for_derive_registrar")},
    {"emit_ast_lowering_delayed_lints", WORDS("type_check_crate")},
    {"serialize_dep_graph", WORDS("codegen_crate")},
    {"finish_ongoing_codegen", WORDS("link")},
};

// Old names that differ from the current ones by more than spaces for underscores.
static const struct {
    const char *old, *current;
} RENAMED[] = {
    {"parsing", "parse_crate"},
    {"expansion", "macro_expand_crate"},
    {"name resolution", "resolve_crate"},
    {"resolution", "resolve_crate"},
    {"lowering ast -> hir", "hir_lowering"},
    {"type checking", "type_check_crate"},
    {"item-types checking", "item_types_checking"},
    {"item-bodies checking", "item_bodies_checking"},
    {"borrow checking", "MIR_borrow_checking"},
    {"collecting mono items", "monomorphization_collector_graph_walk"},
    {"metadata encoding and writing", "generate_crate_metadata"},
    {"translation", "codegen_crate"},
    {"codegen", "codegen_crate"},
    {"llvm function passes", "LLVM_module_optimize_function_passes"},
    {"llvm module passes", "LLVM_module_optimize_module_passes"},
    {"codegen passes", "LLVM_module_codegen"},
    {"running linker", "run_linker"},
    {"linking", "link"},
};

static bool spelled_alike(Str name, const char *known) {
    for (size_t i = 0; i < name.len; i++)
        if (!known[i] || known[i] != (name.ptr[i] == ' ' ? '_' : name.ptr[i]))
            return false;
    return !known[name.len];
}

const PassInfo *catalogue_find(Str name) {
    for (size_t i = 0; i < COUNT_OF(RENAMED); i++)
        if (str_is(name, RENAMED[i].old))
            name = str_from(RENAMED[i].current);
    for (size_t i = 0; i < COUNT_OF(PASSES); i++)
        if (spelled_alike(name, PASSES[i].name))
            return &PASSES[i];
    return NULL;
}

size_t catalogue_rank(const PassInfo *pass) {
    return (size_t)(pass - PASSES);
}

size_t catalogue_size(void) {
    return COUNT_OF(PASSES);
}

static const PassInfo *usual_parent(const PassInfo *pass) {
    return pass->parents ? catalogue_find(str_from(pass->parents[0])) : NULL;
}

Nesting catalogue_nesting(const PassInfo *child, const PassInfo *parent) {
    Str name = str_from(parent->name);
    for (const PassInfo *pass = child; pass; pass = usual_parent(pass)) {
        if (match_any(name, MATCH_WHOLE, pass->parents))
            return NESTS_ALWAYS;
        for (size_t i = 0; i < COUNT_OF(OCCASIONAL_PARENTS); i++)
            if (strcmp(pass->name, OCCASIONAL_PARENTS[i].name) == 0 &&
                match_any(name, MATCH_WHOLE, OCCASIONAL_PARENTS[i].parents))
                return NESTS_SOMETIMES;
    }
    return NESTS_NEVER;
}
