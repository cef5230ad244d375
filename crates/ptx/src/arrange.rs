//! Arranging a module so that the loader can cut out one kernel, which the driver compiles far sooner
//! than all of them.

const ENTRY: &str = ".visible .entry ";

/// Puts all that is not a kernel first, then each kernel after a line `// kernel NAME`. Blank lines and the
/// compiler's notes round inline assembly are dropped.
pub fn by_kernel(ptx: &str) -> String {
    let (mut shared, mut kernels, mut in_kernel, mut depth) = (String::new(), String::new(), false, 0);
    for line in ptx.lines().filter(|line| !line.trim().is_empty() && !line.ends_with(" inline asm")) {
        if let Some(rest) = line.strip_prefix(ENTRY) {
            kernels += &format!("// kernel {}\n", rest.split('(').next().unwrap_or(rest));
            in_kernel = true;
        }
        let text = if in_kernel { &mut kernels } else { &mut shared };
        text.extend([line, "\n"]);
        depth = depth + line.matches('{').count() - line.matches('}').count();
        in_kernel &= depth > 0 || line != "}";
    }
    shared + &kernels
}

#[test]
fn functions_move_ahead_of_the_kernels() {
    let ptx = ".version 7.0\n.visible .entry A(\n)\n{\n{\n}\n}\n\n.func f\n{\n}\n.visible .entry B()\n{\n}\n";
    let kernels = "// kernel A\n.visible .entry A(\n)\n{\n{\n}\n}\n// kernel B\n.visible .entry B()\n{\n}\n";
    assert_eq!(by_kernel(ptx), format!(".version 7.0\n.func f\n{{\n}}\n{kernels}"));
}
