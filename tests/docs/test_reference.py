"""The generated references build, and leave out no public name.

That each of Python's names has a docstring is checked with the module, in tests/python.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from conftest import REPOSITORY
from optional import BUILD, needs_module


def generate(language, folder):
    done = subprocess.run([REPOSITORY / "docs/reference/build", language, folder],
                          capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.splitlines()[-1])


def overlooked_by_doxygen(folder):
    """The enumerators and the empty types that have no comment. It does not warn of those."""
    def text_of(node, *parts):
        return "".join(text for part in parts for text in node.find(part).itertext()).strip()

    trees = [ElementTree.parse(file) for file in (folder / "cpp/xml").glob("*.xml")]
    nodes = [node for tree in trees
             for path in (".//enumvalue", "compounddef[@kind='struct']",
                          "compounddef[@kind='class']")
             for node in tree.findall(path)]
    assert nodes
    return {node.findtext("name") or node.findtext("compoundname") for node in nodes
            if not text_of(node, "briefdescription", "detaileddescription")}


def test_every_public_cpp_name_has_a_comment(tmp_path):
    assert generate("cpp", tmp_path).is_file()
    assert overlooked_by_doxygen(tmp_path) == set()


def test_a_cpp_name_without_a_comment_is_noticed(tmp_path):
    headers = shutil.copytree(REPOSITORY / "client/include", tmp_path / "client/include")
    (headers / "tanist/bare.hpp").write_text("""namespace tanist {
        struct BareStruct {};
        void bare_function();
        /// It has a comment.
        class Covered { public: int bare_member; };
        /// So has this.
        enum class Choice { bare_enumerator };
        }""")
    done = subprocess.run(["doxygen", REPOSITORY / "docs/reference/Doxyfile"], cwd=tmp_path,
                          env={**os.environ, "REFERENCE_DIR": str(tmp_path)},
                          capture_output=True, text=True, timeout=300)
    assert done.returncode != 0
    assert "bare_function" in done.stderr and "bare_member" in done.stderr
    assert overlooked_by_doxygen(tmp_path) == {"tanist::BareStruct", "bare_enumerator"}


@needs_module
def test_the_python_reference_has_every_public_name(tmp_path):
    page = generate("python", tmp_path).read_text()
    script = "import tanist; print(*tanist.__all__)"
    names = subprocess.check_output([sys.executable, "-Bc", script], cwd=BUILD / "python",
                                    text=True).split()
    assert "CallbackError" in names
    assert [name for name in names
            if f'<a name="{name}">' not in page and f'<a name="-{name}">' not in page] == []
