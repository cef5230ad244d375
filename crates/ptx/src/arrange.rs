//! Arranging a module so that the loader can cut out one kernel, which the driver compiles far sooner
//! than all of them, and so that its text depends on nothing but its code.

const ENTRY: &str = ".visible .entry ";

/// Puts all that is not a kernel first, then each kernel after a line `// kernel NAME`, in the order of their
/// names. Blank lines and the compiler's notes are dropped.
pub fn by_kernel(ptx: &str) -> String {
    let is_note = |line: &str| line.ends_with(" inline asm") || line.trim_start().starts_with("// .globl");
    let (mut shared, mut kernels, mut in_kernel, mut depth) = (String::new(), Vec::new(), false, 0);
    for line in ptx.lines().filter(|line| !line.trim().is_empty() && !is_note(line)) {
        if let Some(rest) = line.strip_prefix(ENTRY) {
            kernels.push(format!("// kernel {}\n", rest.split('(').next().unwrap_or(rest)));
            in_kernel = true;
        }
        kernels.last_mut().filter(|_| in_kernel).unwrap_or(&mut shared).extend([line, "\n"]);
        depth = depth + line.matches('{').count() - line.matches('}').count();
        in_kernel &= depth > 0 || line != "}";
    }
    kernels.sort();
    with_stable_names(&(shared + &kernels.concat()))
}

/// The compiler's private symbols hold a hash of where the crate was built, and its labels the position of
/// their function in the module. Symbols are numbered instead. A label is local, and needs no position.
fn with_stable_names(ptx: &str) -> String {
    let ends_name = |character: char| !character.is_ascii_alphanumeric() && !"_$".contains(character);
    let (mut text, mut symbols) = (String::with_capacity(ptx.len()), Vec::new());
    for piece in ptx.split_inclusive(ends_name) {
        if let Some((_, block)) = piece.strip_prefix("$L__BB").and_then(|label| label.split_once('_')) {
            text.extend(["$L__BB_", block]);
        } else if ["anon_$_", "_ZN", "_R", "switch_$_table_$__"].iter().any(|start| piece.starts_with(start))
        {
            let (symbol, rest) =
                piece.split_at(piece.rfind("_param_").or(piece.find(ends_name)).unwrap_or(piece.len()));
            let number = symbols.iter().position(|known| *known == symbol).unwrap_or_else(|| {
                symbols.push(symbol);
                symbols.len() - 1
            });
            text += &format!("private_${number}{rest}");
        } else {
            text += piece;
        }
    }
    text
}

#[test]
fn functions_move_ahead_of_the_sorted_kernels() {
    let ptx = ".version 7.0\n.visible .entry B(\n)\n{\n{\n}\n}\n\n.func f\n{\n}\n.visible .entry A()\n{\n}\n";
    let kernels = "// kernel A\n.visible .entry A()\n{\n}\n// kernel B\n.visible .entry B(\n)\n{\n{\n}\n}\n";
    assert_eq!(by_kernel(ptx), format!(".version 7.0\n.func f\n{{\n}}\n{kernels}"));
}

#[test]
fn hashes_and_positions_leave_the_names() {
    let ptx = ".b8 anon_$_83a7_$_1[7];\n.func _ZN1f17h0aE(.b32 _ZN1f17h0aE_param_0)\n\
        $L__BB12_3:\nmov %rd1, anon_$_83a7_$_1;\nbra $L__BB12_3;\n";
    let stable = ".b8 private_$0[7];\n.func private_$1(.b32 private_$1_param_0)\n\
        $L__BB_3:\nmov %rd1, private_$0;\nbra $L__BB_3;\n";
    assert_eq!(with_stable_names(ptx), stable);
}
