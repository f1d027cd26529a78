"""CelebA, VGGFace2 and UTKFace."""

from pathlib import Path

import pytest
from helpers import write

from periroi import PeriroiError
from periroi.datasets.source import open_source


def labels(root):
    source = open_source(Path(root))
    return source.layout, [source.read(image).labels for image in source.images]


ATTRIBUTES = ["1 1", "-1  1", "-1 -1", "1 -1", "1 1", "1 -1"]


@pytest.mark.parametrize(
    ("name", "head", "mark"),
    [
        ("Anno/list_attr_celeba.txt", "6\r\nEyeglasses Male \r\n", " "),
        ("list_attr_celeba.csv", "image_id,Eyeglasses,Male\n", ","),
    ],
)
def test_celeba_gives_each_person_one_gender(name, head, mark):
    for number in range(1, 7):
        write(f"CelebA/Img/img_align_celeba/{number:06}.jpg", "")
    assert labels("CelebA/Img/img_align_celeba")[0] == "flat"
    write("CelebA/Anno/identity_CelebA.txt", "".join(f"{n:06}.jpg {who}\n" for n, who in enumerate("777899", 1)))
    write("CelebA/Eval/list_eval_partition.txt", "000001.jpg 2\n")
    file = write(
        f"CelebA/{name}",
        head + "\n".join(f"{n:06}.jpg {row}".replace(" ", mark) for n, row in enumerate(ATTRIBUTES, 1)),
    )
    for root in "CelebA", "CelebA/Img/img_align_celeba":
        layout, found = labels(root)
        assert (layout, [row["gender"] for row in found]) == ("celeba", ["male"] * 3 + ["female", "", ""])
        assert found[0] == {"subject": "7", "gender": "male", "partition": "test", "eyeglasses": "yes", "male": "yes"}
    write(file, head + "000001.jpg 1")
    with pytest.raises(PeriroiError, match="other values"):
        labels("CelebA")


def test_vggface2_knows_two_faces_of_one_picture():
    for name in "test/n000001/0001_01.jpg", "train/n000002/0007_01.jpg", "train/n000002/0007_02.jpg":
        write(f"vgg/data/{name}", "")
    assert labels("vgg/data/test/n000001") == ("vggface2", [{"subject": "n000001", "photo": "n000001/0001"}])
    header = "Class_ID, Name, Sample_Num, Flag, Gender\r\n"
    write("vgg/meta/identity_meta.csv", header + 'n000001, "Zoë,_Jr.", 1, 0, f\r\nn000002, "B", 10, 1, m\r\n')
    first, second, third = labels("vgg/data")[1]
    assert (first["gender"], first["partition"]) == ("female", "test")
    assert second == third == {"subject": "n000002", "photo": "n000002/0007", "gender": "male", "partition": "train"}


def test_utkface_does_not_guess_a_missing_code():
    for name in "100_1_2_20170112213303693.jpg.chip.jpg", "39_1_20170116174525125.jpg", "53__0_20170116184028385.jpg":
        write(f"utk/part1/{name}", "")
    whole = {"age": "100", "gender": "female", "ethnicity": "Asian"}
    assert labels("utk") == ("utkface", [whole, {"age": "39"}, {"age": "53"}])
