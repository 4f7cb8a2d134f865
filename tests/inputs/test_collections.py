"""Labelled photos, as people and their tools lay them out."""

import csv
import io
import json
import random
import shutil
import tarfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fscil_demo import FscilError, open_collection
from fscil_demo.errors import UnclearError
from tests.helpers import YELLOW, encoded, photo, write_zip
from tests.inputs.test_readers import mutated, refusals

PNG = encoded(photo(YELLOW))  # 48 by 40


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def counts(path, **choices):
    with open_collection(path, **choices) as collection:
        return {name: len(files) for name, files in collection.classes().items()}


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def voc(file, objects, size=(48, 40)):
    boxes = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for name, (a, b, c, d) in objects
    )
    shape = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{file}</filename>{shape}{boxes}</annotation>"


def layouts(items):
    """Yield one set of (number, class, split, box in pixels) as each tool writes it, and what that layout can say."""
    names = sorted({name for _, name, _, _ in items})
    splits = sorted({split for _, _, split, _ in items})

    def at(pattern):
        return {pattern.format(n=n, name=name, split=split): PNG + bytes([n]) for n, name, split, _ in items}

    def of(split):
        return [item for item in items if item[2] == split]

    rows = [(f"{n}.png", name) for n, name, _, _ in items]
    yield "", at("set/{name}/{n}.png")
    yield "", at("{name}/images/{n}")
    yield "split", at("seg_{split}/seg_{split}/{name}/{n}.jpg_large")
    yield "split", at("data/{split}ing_set/{name}/{n}.jpe")
    yield "", at("{name}-!-{n}.jpg") | {"manifest.json": '{"type":"image"}'}
    yield "", at("images/{n}.png") | {"labels.csv": table([("filename", "label"), *rows])}
    yield "", at("{n}.png") | {"list.txt": table(rows, delimiter="\t")}
    yield "", at("{n}.png") | {"labels.json": json.dumps(dict(rows))}
    german = table([("Meine Fotos", ""), (), ("Art", "Datei"), *(row[::-1] for row in rows)], delimiter=";")
    yield "", at("Fotos/{n}.png") | {"Liste.csv": german.encode("utf-16")}
    yield "", at("pics/{n:03}.png") | {"my.xlsx": workbook([("id", "class"), *((n, name) for n, name, _, _ in items)])}
    kaggle = {f"{s}.csv": table([("", "id", "breed"), *((k, i[0], i[1]) for k, i in enumerate(of(s)))]) for s in splits}
    yield "split", at("{split}_images/{n}.png") | kaggle | {"sample_submission.csv": "id,breed\n0,none\n"}
    ticks = {
        f"{s}/_classes.csv": "\n".join(
            ", ".join(row)
            for row in [
                ("filename", *names),
                *((f"{n}.png", *(str(int(c == name)) for c in names)) for n, name, _, _ in of(s)),
            ]
        )
        for s in splits
    }
    yield "split", at("{split}/{n}.png") | ticks
    lines = {s: [json.dumps({"file_name": f"{n}.png", "label": name}) for n, name, _, _ in of(s)] for s in splits}
    yield "split", at("{split}/{n}.png") | {f"{s}/metadata.jsonl": "\n".join(lines[s]) for s in splits}
    heading = ("filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax")
    boxed = {
        f"{s}_labels.csv": table([heading, *((f"{n}.png", 48, 40, name, *b) for n, name, _, b in of(s))])
        for s in splits
    }
    yield "split box", at("{split}/{n}.png") | boxed
    yolo = {
        f"labels/{split}/{n}.txt": f"{names.index(name)} {(a + c) / 96} {(b + d) / 80} {(c - a) / 48} {(d - b) / 40}\n"
        for n, name, split, (a, b, c, d) in items
    }
    yield "split box", at("images/{split}/{n}.png") | yolo | {"data.yaml": f"names: [{', '.join(names)}]"}
    pascal = {f"Annotations/{n}.xml": voc("renamed.png", [(name, box)]) for n, name, _, box in items}
    pascal |= {f"ImageSets/Main/{s}.txt": "\n".join(str(item[0]) for item in of(s)) for s in splits}
    yield "split box", at("JPEGImages/{n}.png") | at("SegmentationClass/{n}.png") | pascal
    coco = {
        f"annotations/instances_{s}2017.json": json.dumps(
            {
                "images": [{"id": n, "file_name": f"{n}.png", "width": 48, "height": 40} for n, *_ in of(s)],
                "categories": [{"id": k + 1, "name": name} for k, name in enumerate(names)],
                "annotations": [
                    {"image_id": n, "category_id": names.index(name) + 1, "bbox": [a, b, c - a, d - b]}
                    for n, name, _, (a, b, c, d) in of(s)
                ],
            }
        )
        for s in splits
    }
    yield "split box", at("{split}2017/{n}.png") | coco


@settings(max_examples=15, derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.sampled_from(["Rex", "train", "no", "Café", "猫", "toy car", "test tube", "7"]),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    st.integers(0, 999),
)
def test_one_set_reads_the_same_in_every_layout_and_container(tmp_path_factory, names, seed):
    rng = random.Random(seed)
    drawn = [(name, split) for name in names for split in ("train", "test") for _ in range(rng.randint(1, 2))]
    boxes = [(rng.randint(0, 20), rng.randint(0, 15), rng.randint(24, 48), rng.randint(20, 40)) for _ in drawn]
    items = [(n, *each, box) for n, (each, box) in enumerate(zip(rng.sample(drawn, len(drawn)), boxes, strict=True))]

    for number, (says, files) in enumerate(layouts(items)):
        folder = write(tmp_path_factory.mktemp("layout"), files)
        packing = rng.choice([None, "zip", "gztar", "tar"])
        with open_collection(shutil.make_archive(folder, packing, folder) if packing else folder) as collection:
            found = sorted((p.file.read()[-1], p.label, p.split, p.boxes) for p in collection.photos)
        assert [each[:3] for each in found] == [
            (n, name, split if "split" in says else None) for n, name, split, _ in items
        ], number
        for (*_, read), (*_, (a, b, c, d)) in zip(found, items, strict=True):
            assert [tuple(box) for box in read] == [pytest.approx((a / 48, b / 40, c / 48, d / 40))] * ("box" in says)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Rex/1.png Rex/2.PNG my_cat/猫.png", {"Rex": 2, "my cat": 1}),
        ("a/b/Rex/1.png a/b/Fido/1.png __MACOSX/a/b/Rex/._1.png a/.DS_Store", {"Fido": 1, "Rex": 1}),
        ("Rex/2023/1.png Rex/2024/1.png Fido/2023/1.png Fido/1.png", {"Fido": 2, "Rex": 2}),
        ("train/Rex/1.png eval/rex/1.png train/Fido/1.png", {"Rex": 2, "Fido": 1}),
        ("cat/train/1.png cat/test/1.png dog/train/1.png dog/test/1.png", {"cat": 2, "dog": 2}),
        ("train/cat/1.png train/dog/1.png test/1.png", {"cat": 1, "dog": 1}),
        ("training_set/cat/1.png training_set/dog/1.png test_set/cat/1.png single/1.png", {"cat": 2, "dog": 1}),
        ("pets\\Rex\\1.png pets\\Fido\\1.png", {"Fido": 1, "Rex": 1}),
        ("Rex/1.png Rex/2.png", {"Rex": 2}),
        ("Rex/1.png cover.png", {"Rex": 1}),
        ("pets/Rex/1.png pets/Fido/1.png pets/cover.png cover.png", {"Fido": 1, "Rex": 1}),
        ("train/1.png plane/1.png", {"plane": 1, "train": 1}),
        ("toy_train/1.png test_tube/1.png", {"test tube": 1, "toy train": 1}),
        ("photos/1.png drawings/1.png", {"drawings": 1, "photos": 1}),
        ("__background__/1.png Rex/1.png", {"Rex": 1, "background": 1}),
        ("cat/images/1.png cat/masks/1.png dog/images/1.png dog/masks/1.png", {"cat": 1, "dog": 1}),
        ("Train/0/1.png Train/1/1.png Test/1.png Meta/1.png", {"0": 1, "1": 1}),
        ("train/cat/1.png train/dog/1.png unlabeled/1.png", {"cat": 1, "dog": 1}),
        ("train/cat/1.png valid/cat/1.png train/dog/1.png runs/classify/1.png", {"cat": 2, "dog": 1}),
        ("photo/1.png mask/1.png painting/1.png", {"mask": 1, "painting": 1, "photo": 1}),
        ("Rex/1.png Rex/2.png Rex/more/1.png", "beside its folders"),
        ("images/1.png images/2.png", "Nothing says which class"),
        ("train/1.png test/1.png", "Nothing says which class"),
        ("train/cat.1.png train/cat.2.png train/dog.1.png", "--labels names: 2 classes"),
        ("notes.txt", "has no photos"),
    ],
)
def test_folders_as_people_make_them(tmp_path, names, expected):
    path = write_zip(tmp_path / "set.zip", dict.fromkeys(names.split(), PNG))

    if isinstance(expected, dict):
        assert counts(path) == expected
    else:
        with pytest.raises(FscilError, match=expected):
            counts(path)


def test_a_deeper_level_keeps_folders_of_one_name_apart(tmp_path):
    write(tmp_path, dict.fromkeys(["fruit/red/1.png", "fruit/lime/1.png", "wine/red/1.png"], PNG))

    assert counts(tmp_path, level=2) == {"fruit red": 1, "lime": 1, "wine red": 1}
    with pytest.raises(FscilError, match="from 1 to 2"):
        counts(tmp_path, level=3)


def test_links_give_each_photo_once_and_all_that_is_skipped_is_named(tmp_path):
    root = write(
        tmp_path / "set", {"Rex/1.png": PNG, "Tom/1.png": PNG, "Tom/clip.mov": "", ".old/1.png": PNG, "a.png": PNG}
    )
    write(tmp_path, {"elsewhere/1.png": PNG})
    for name, target in (
        ("Rex/up", root),
        ("Rex/far", tmp_path),
        ("Alias", root / "Tom"),
        ("Fido", tmp_path / "elsewhere"),
    ):
        (root / name).symlink_to(target)
    (root / "Empty").mkdir()

    with open_collection(root) as collection:
        assert collection.summary() == "Read 3 classes from the folders' names: Fido (1), Rex (1) and Tom (1)."
        skipped = {name for names in collection.skipped.reasons.values() for name in names}

    assert skipped == {"Rex/up/", "Rex/far/", "Alias/", "Empty/", ".old/", "Tom/clip.mov", "a.png"}


def explorer_zip(path, names, code_page):
    """The names are in that code page, and nothing says so."""
    stand_ins = {chr(65 + n) * len(name.encode(code_page)): name.encode(code_page) for n, name in enumerate(names)}
    content = write_zip(path, dict.fromkeys(stand_ins, PNG)).read_bytes()
    for stand_in, raw in stand_ins.items():
        content = content.replace(stand_in.encode(), raw)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("code_page", "names", "expected"),
    [
        ("utf-8", ["Café/1.png", "猫/1.png"], ["Café", "猫"]),
        ("cp850", ["Schöne Tür/écran.png", "Rex/à.png", "Lisez-moi été.txt"], ["Rex", "Schöne Tür"]),
        ("cp866", ["Фото/Rex/кот.png", "Фото/Rex/пёс.png", "Фото/Tom/кот.png"], ["Rex", "Tom"]),
    ],
)
def test_a_zip_is_read_if_its_classes_names_are_beyond_doubt(tmp_path, code_page, names, expected):
    found = counts(explorer_zip(tmp_path / "set.zip", names, code_page))

    assert (list(found), sum(found.values())) == (expected, sum(name.endswith("png") for name in names))


@pytest.mark.parametrize(
    ("code_page", "classes"),
    [
        ("cp866", ["кот", "пёс"]),
        ("cp932", ["犬", "表"]),
        ("cp932", ["my猫", "ネコ"]),
        ("cp852", ["łopata", "żaba"]),
        ("cp850", ["søt", "æble"]),
    ],
)
def test_any_other_class_name_gets_a_question_and_is_never_garbled(tmp_path, code_page, classes):
    path = explorer_zip(tmp_path / "set.zip", [f"{name}/photo.png" for name in classes], code_page)

    with pytest.raises(UnclearError) as asked:
        counts(path)

    assert asked.value.choices[code_page] in classes
    assert sorted(counts(path, encoding=code_page)) == sorted(classes)


@pytest.mark.parametrize(
    ("files", "option", "value", "expected"),
    [
        (
            {"t.csv": "file,pet,room\n1.png,Rex,hall\n2.png,Rex,attic\n3.png,Tom,hall"},
            "column",
            "room",
            {"attic": 1, "hall": 2},
        ),
        ({"t.csv": "file,animal,blurry,seen\n1.png,cat,0,1\n2.png,cat,1,0"}, "column", "animal", {"cat": 2}),
        ({"t.csv": "file,product,by\n1.png,tea,Ann\n2.png,jam,Ann"}, "column", "product", {"jam": 1, "tea": 1}),
        ({"t.csv": "file,label\n1.png,Café\n2.png,Thé".encode("cp1252")}, "encoding", "cp1252", {"Café": 1, "Thé": 1}),
        ({"a.csv": "file,label\n1.png,Rex", "b.csv": "file,label\n1.png,Tom"}, "labels", "b.csv", {"Tom": 1}),
        (
            {f"{m}/{m}{n}.png": PNG for m in ("May", "June") for n in range(4)} | {"t.csv": "May1,Rex\nJune1,Rex\n"},
            "labels",
            "t.csv",
            {"Rex": 2},
        ),
    ],
)
def test_an_unclear_table_gets_a_question_that_one_of_its_choices_settles(tmp_path, files, option, value, expected):
    write(tmp_path, dict.fromkeys(["1.png", "2.png", "3.png"], PNG) | files)

    with pytest.raises(UnclearError) as asked:
        counts(tmp_path)

    assert (asked.value.option, value in asked.value.choices) == (option, True)
    assert counts(tmp_path, **{option: value}) == expected


@pytest.mark.parametrize(
    "beside",
    [
        'file_name,text\n1.png,"A dog, asleep."\n2.png,A cat.',
        "file,label\n1.png,0\n2.png,1",
        "epoch,loss\n1,0.5\n2,0.4\n3,0.4",
    ],
)
def test_captions_numbers_or_a_log_beside_class_folders_leave_their_names_alone(tmp_path, beside):
    assert counts(write(tmp_path, {"Rex/1.png": PNG, "Tom/2.png": PNG, "metadata.csv": beside})) == {"Rex": 1, "Tom": 1}


STUDIO = [
    {
        "project": 1,
        "data": {"image": "/upload/ab12cd34-a.png"},
        "annotations": [{"result": [{"value": {"choices": ["Rex"]}}]}],
    }
]


@pytest.mark.parametrize(
    ("photos", "files", "expected"),
    [
        ("a.png", {"tasks.json": json.dumps(STUDIO)}, ["a.png Rex None"]),
        ("train/0.png", {"t.csv": "file,label\ntrain/0.png,cat\ntest/0.png,dog"}, ["train/0.png cat train"]),
        (
            "test/train/a.png train/bus/a.png",
            {"t.csv": "path,label\ntest/train/a.png,train\ntrain/bus/a.png,bus"},
            ["train/bus/a.png bus train", "test/train/a.png train test"],
        ),
        ("train_images/a.png", {"val.csv": "file,label\na.png,cat"}, ["train_images/a.png cat validation"]),
        ("breed-prediction/cat/a.png", {}, ["breed-prediction/cat/a.png cat None"]),
        (
            "cat/a.png cat/b.png dog/c.png",
            {"credits.csv": "file,by\na.png,Ann\nb.png,Ann\nc.png,Bo"},
            ["cat/a.png cat None", "cat/b.png cat None", "dog/c.png dog None"],
        ),
        ("mug/a.png", {"md5.txt": "0cc175b9  mug/a.png"}, ["mug/a.png mug None"]),
        (
            "train/cat/a.png train/dog/b.png val/c.png",
            {"val.csv": "file,label\nc.png,dog", "budget.xlsx": "junk"},
            ["train/cat/a.png cat train", "train/dog/b.png dog train", "val/c.png dog validation"],
        ),
    ],
)
def test_side_files_missing_parts_and_names_that_sound_like_splits(tmp_path, photos, files, expected):
    with open_collection(write_zip(tmp_path / "set.zip", dict.fromkeys(photos.split(), PNG) | files)) as found:
        assert [f"{each.file.name} {each.label} {each.split}" for each in found.photos] == expected


def test_a_table_s_missing_photos_unlabelled_photos_and_shared_photos_are_named(tmp_path):
    rows = "path,label_id,label\nC:\\My\\gone.png,0,Rex\nC:\\My\\A.PNG,0,Rex\nb.png,0,Rex\nb.png,1,Tom\nc.png,,\n"

    with open_collection(write(tmp_path, dict.fromkeys(["a.png", "b.png", "c.png"], PNG) | {"t.csv": rows})) as found:
        assert found.summary() == 'Read 2 classes from the column "label" of t.csv: Rex (2) and Tom (1).'
        assert found.notes() == [
            "Skipped C:\\My\\gone.png: listed in t.csv, but not there.",
            "Skipped c.png: no label.",
            "Counted for each of their several classes: b.png.",
        ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/a.txt": "0 .5 .5 .2 .2"}, "nothing names its classes"),
        ({"labels/a.txt": "3 .5 .5 .2 .2", "classes.txt": "Rex\n"}, "class 3, which classes.txt does not list"),
        ({"t.jsonl": '{"file": "a.png", "label": "Rex"}\r{"file"'}, "line 2 is not one JSON object"),
        ({"t.jsonl": ""}, "t.jsonl gives no photo here a label"),
        ({"t.tsv": "file\tlabel\ttaken\na.png\t\tMonday"}, "t.tsv gives no photo here a label"),
        ({"t.tsv": "file\ttaken\na.png\t2026-03-01"}, "t.tsv gives no photo here a label"),
        ({"annotations.xml": "<annotations><image/></annotations>"}, "annotations.xml gives no photo here a label"),
        ({"a.xml": "<annotation><object>"}, "a.xml is not a sound Pascal VOC"),
        ({"c.json": '{"images": [{}], "categories": [], "annotations": []}'}, "c.json is not a sound COCO"),
        ({"other/a.png": PNG, "t.csv": "file,label\na.png,Rex"}, "may be .*a.png or .*a.png"),
    ],
)
def test_broken_labels_are_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(FscilError, match=message):
        counts(write(tmp_path, {"one/a.png": PNG} | files), labels=next((n for n in files if n.endswith("csv")), None))


@pytest.mark.parametrize(("size", "corners"), [((48, 40), (0, 0, 12, 20)), ((40, 48), (20, 0, 40, 12))])
def test_a_box_is_on_the_upright_photo_whichever_way_the_annotator_saw_it(tmp_path, size, corners):
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored photo's upper left is the upright one's upper right
    write(
        tmp_path, {"a.jpg": encoded(photo(YELLOW), "JPEG", exif=exif), "a.xml": voc("a.jpg", [("Rex", corners)], size)}
    )

    with open_collection(tmp_path) as collection:
        assert collection.photos[0].boxes == [(0.5, 0, 1, 0.25)]


def test_a_tar_s_links_and_paths_lead_nowhere_outside_it(tmp_path):
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        for name, kind in (("../Rex/1.png", tarfile.REGTYPE), ("Tom/1.png", tarfile.SYMTYPE)):
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, str(write(tmp_path, {"a.png": PNG}) / "a.png"), 0
            archive.addfile(member)

    assert counts(tmp_path / "set.tar.gz") == {"Rex": 1}


def test_fuzzed_label_files_raise_only_fscil_error(tmp_path):
    items = [(0, "Rex", "train", (1, 2, 30, 30)), (1, "Tom", "test", (5, 5, 20, 20))]
    sets = [files for _, files in layouts(items) if not all(content[:4] == PNG[:4] for content in files.values())]

    def attempt(rng):
        files = {name: each.encode() if isinstance(each, str) else each for name, each in rng.choice(sets).items()}
        name = rng.choice([name for name, content in files.items() if not content.startswith(PNG)])
        with open_collection(write_zip(tmp_path / "set.zip", files | {name: mutated(files[name], rng)})) as found:
            assert all(0 <= side <= 1 for each in found.photos for box in each.boxes for side in box)

    assert refusals(1500, attempt) > 100


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("class-folders.tar.gz", {"backpack dog": 4, "bear plushie": 4}),
        ("explorer-cp850.zip", {"Schöne backpack dog": 4, "bear plushie": 4}),
        ("labels-csv.zip", {"backpack dog": 4, "bear plushie": 4}),
        ("no-extensions.zip", {"backpack dog": 4, "bear plushie": 4}),
        ("prefixed-splits.zip", {"backpack dog": 4, "bear plushie": 4}),
        ("teachable-machine.tm", {"backpack dog": 4, "bear plushie": 4}),
        ("yolo.zip", {"bear plushie": 4}),
    ],
)
def test_real_collections(real_data, file, expected):
    assert counts(real_data / "collections" / file) == expected
