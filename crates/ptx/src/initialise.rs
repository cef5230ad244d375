//! Giving every register a value before it is read.
//!
//! LLVM leaves a register unwritten on a path where its value does not matter, such as the payload of a `None`. NVIDIA's
//! assembler has been seen to take such a read as licence to merge the paths wrongly.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Instructions whose first operand is not a result.
const WITHOUT_RESULT: [&str; 7] = ["st", "red", "bra", "brx", "bar", "barrier", "prefetch"];

/// A run of instructions that is entered only at its start and left only at its end.
#[derive(Default)]
struct BasicBlock<'a> {
    reads_first: HashSet<&'a str>,
    writes: HashSet<&'a str>,
    targets: Vec<&'a str>,
    falls_through: bool,
}

/// Adds to each function's start a zero for each register that some path reads before it writes.
pub fn registers(ptx: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(ptx.len()), ptx);
    while let Some(start) = rest.find("\n{\n") {
        let end = rest[start..].find("\n}\n").map_or(rest.len(), |length| start + length);
        let declarations = rest[start + 3..].split_inclusive('\n').take_while(|line| line.starts_with("\t."));
        let code = (start + 3 + declarations.map(str::len).sum::<usize>()).min(end);
        let unwritten = read_before_written(&rest[code..end]);
        text += &rest[..code];
        // A declaration is such as `.reg .b32 %r<9>;`. Registers without one are the hardware's.
        for declaration in rest[start..code].lines() {
            let [".reg", kind, names] = declaration.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_declared =
                |name: &&&str| names.split('<').next() == Some(name.trim_end_matches(char::is_numeric));
            text.extend(
                unwritten.iter().filter(is_declared).map(|name| format!("\tmov{kind} \t{name}, 0;\n")),
            );
        }
        text += &rest[code..end];
        rest = &rest[end..];
    }
    text + rest
}

fn names(operands: &str, first: char) -> impl Iterator<Item = &str> {
    operands
        .split(|c: char| !c.is_ascii_alphanumeric() && !"%$_".contains(c))
        .filter(move |word| word.starts_with(first))
}

/// The blocks in order, and the block that each label starts.
fn basic_blocks(code: &str) -> (Vec<BasicBlock<'_>>, HashMap<&str, usize>) {
    let open = || BasicBlock { falls_through: true, ..BasicBlock::default() };
    let (mut blocks, mut labels) = (vec![open()], HashMap::new());
    for mut statement in code.split(';') {
        loop {
            statement = statement.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c));
            if statement.starts_with("//") {
                statement = statement.split_once('\n').map_or("", |(_, rest)| rest);
            } else if let Some((label, rest)) =
                statement.split_once(':').filter(|_| statement.starts_with('$'))
            {
                labels.insert(label, blocks.len());
                blocks.push(open());
                statement = rest;
            } else {
                break;
            }
        }
        let first_word = |text| str::split_once(text, char::is_whitespace).unwrap_or((text, ""));
        let (guard, statement) =
            if statement.starts_with('@') { first_word(statement) } else { ("", statement) };
        let (operation, operands) = first_word(statement.trim_start());
        let (block, kind) =
            (blocks.last_mut().expect("there is a first"), operation.split('.').next().unwrap_or(""));
        // Several results stand in braces or brackets.
        let result_end = match operands.trim_start().chars().next() {
            _ if WITHOUT_RESULT.contains(&kind) => None,
            Some('{' | '(') => operands.find(['}', ')']),
            _ => operands.find(',').or(Some(operands.len())),
        };
        let (results, inputs) = operands.split_at(result_end.unwrap_or(0));
        let reads = names(guard, '%').chain(names(inputs, '%'));
        block.reads_first.extend(reads.filter(|name| !block.writes.contains(name)));
        if guard.is_empty() {
            block.writes.extend(names(results, '%'));
        }
        // A table of targets is a block of its own here, which its `brx` goes to.
        if ["bra", "brx", "ret", "exit"].contains(&kind) || operation == ".branchtargets" {
            (block.targets, block.falls_through) =
                (names(operands, '$').collect(), !guard.is_empty() || kind.is_empty());
            blocks.push(open());
        }
    }
    (blocks, labels)
}

fn read_before_written(code: &str) -> BTreeSet<&str> {
    let (blocks, labels) = basic_blocks(code);
    let (mut sources, mut readers) = (vec![Vec::new(); blocks.len() + 1], BTreeMap::<_, Vec<_>>::new());
    for (number, block) in blocks.iter().enumerate() {
        let targets = block.targets.iter().filter_map(|label| labels.get(label).copied());
        targets
            .chain(block.falls_through.then_some(number + 1))
            .for_each(|target| sources[target].push(number));
        block.reads_first.iter().for_each(|name| readers.entry(*name).or_default().push(number));
    }
    let reaches_start = |(name, mut pending): (_, Vec<usize>)| {
        let mut seen = HashSet::new();
        while let Some(number) = pending.pop() {
            if number == 0 {
                return Some(name);
            }
            pending.extend(
                sources[number]
                    .iter()
                    .filter(|&&from| !blocks[from].writes.contains(name) && seen.insert(from)),
            );
        }
        None
    };
    readers.into_iter().filter_map(reaches_start).collect()
}

#[test]
fn only_registers_that_some_path_leaves_unwritten_are_zeroed() {
    let head = ".entry A()\n{\n\t.reg .pred \t%p<3>;\n\t.reg .b32 \t%r<9>;\n";
    let code = "\tmov.u32 %r1, %tid.x;\n\tsetp.eq.b32 %p1, %r1, 0;\n\t@%p1 bra $L1;\n\
        \t{ .reg .b32 low; mov.b64 {low, %r2}, 7; }\n\tmov.b32 %r3, 1;\n\tbra.uni $L2;\n\
        $L1:\n\tld.v2.b32 {%r3, %r4}, [%r1];\n\t$T: .branchtargets\n\t$L2,\n\t$L3;\n\tbrx.idx %r4, $T;\n\
        $L3:\n\ttrap; exit;\n$L2:\n\tst.b32 [%r2], %r3;\n\tret;\n}\n";
    assert_eq!(registers(&format!("{head}{code}")), format!("{head}\tmov.b32 \t%r2, 0;\n{code}"));
}
