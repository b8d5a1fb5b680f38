"""The starters' measurements on skulls, hips and legs that are built to have known values. In mm, with y up."""

import numpy as np
import pytest

import napari_patchaam as pa

STARTERS = pa.starter_templates()


def towards(degrees, length):
    return length * np.exp(1j * np.radians(degrees))


def measured(title, places, mirrored, other=None):
    """Of complex places, on a tilted image with non-square pixels."""
    template, spacing = STARTERS[title], (0.2, 0.35)

    def points(places):
        turned = np.array([places.get(name, np.nan) for name in template.landmarks]) * towards(7, 1)
        return (np.column_stack([-turned.imag, turned.real * (-1 if mirrored else 1)]) + 1000) / spacing

    return {value.name: value.value for value in pa.measure(template, points(places), spacing, other and points(other))}


def assert_values(values, expected):
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("title", [title for title in STARTERS if title != "Chest"])
def test_every_landmark_has_a_definition_and_a_place_of_its_own(title):
    template = STARTERS[title]
    notes = [template.note_on(name) for name in template.landmarks]
    assert all(note.definition for note in notes) and len({note.at for note in notes}) == len(notes)
    assert template.schematic_strokes
    assert all(each.normal_range.source for each in template.measurements if each.normal_range)


def skull():
    """It faces right. The Frankfort plane is level, and SN rises by 8° towards the front."""
    nasion = 0j
    a, b, gonion = towards(188 + 82, 58), towards(188 + 85, 95), -75 - 80j
    return {
        "nasion": nasion,
        "sella": towards(188, 70),
        "porion": -90 - 28j,
        "orbitale": -12 - 28j,
        "subspinale": a,
        "supramentale": b,
        "pogonion": towards(274, 110),
        "gonion": gonion,
        "menton": gonion + towards(-26, 80),
        "gnathion": gonion + towards(-23, 85),
        "articulare": gonion + towards(102, 45),
        "posterior_nasal_spine": -50 - 50j,
        "anterior_nasal_spine": -50 - 50j + towards(-3, 52),
        "upper_incisor": 4 - 80j,
        "lower_incisor": 7 - 76j,
    }


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_skull_with_its_lower_jaw_in_front(mirrored):
    places = skull()
    a_to_b = np.angle(places["supramentale"] - places["subspinale"], deg=True) % 360
    to_gnathion = places["gnathion"] - places["sella"]
    convexity = 270 - np.angle(places["pogonion"] - places["subspinale"], deg=True) % 360
    expected = {"SNA": 82, "SNB": 85, "ANB": -3, "FMA": 26, "FHA": 31, "Gonial angle": 128, "MW": -5}
    expected |= {"Facial angle": 94, "Palatal plane angle": 3, "Convexity": convexity}
    expected |= {"ODI": (180 - 26) - (a_to_b - 180) + 3, "APDI": (a_to_b - 180) + 3}
    expected |= {"FHI": abs(places["gonion"] - places["sella"]) / abs(places["menton"])}
    expected |= {"Y axis": -np.angle(to_gnathion, deg=True)}
    assert_values(measured("Lateral cephalogram", places, mirrored), expected)
    assert convexity < 0


@pytest.mark.parametrize("mirrored", [False, True])
def test_steiner_and_wits(mirrored):
    places, along_nb = skull(), towards(273, 1)
    places |= {
        "upper_incisor_apex": places["upper_incisor"] - towards(270 + 22, 24),
        "lower_incisor_apex": places["lower_incisor"] - towards(93 - 25, 22),
        "upper_incisor_labial": 4 - 76j,
        "lower_incisor_labial": (80 + 3j) * along_nb,
        "molar_occlusion": -35 - 72j,
        "premolar_occlusion": -35 - 72j + towards(-6, 20),
        "columella": 22 - 58j,
        "soft_tissue_pogonion": 22 - 110j,
        "upper_lip": 20 - 74j,
        "lower_lip": 23 - 86j,
    }
    wits = ((places["subspinale"] - places["supramentale"]) / towards(-6, 1)).real
    expected = {"SN to GoGn": 31, "SN to occlusal plane": 14, "U1 to NA angle": 22, "L1 to NB angle": 25}
    expected |= {"U1 to NA distance": 4, "L1 to NB distance": 3, "Pog to NB": 110 * np.sin(np.radians(1))}
    expected |= {"Interincisal angle": 136, "Upper lip to S line": -2, "Lower lip to S line": 1, "Wits": wits}
    assert_values(measured("Full cephalogram", places, mirrored), expected)
    assert wits < 0


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("cover", [30, -8])
def test_a_hip(mirrored, cover):
    """Lateral is to the right. A roof that ends short of the head's centre has a negative centre-edge angle."""
    places = {f"femoral_head_{n + 1}": towards(angle, 24) for n, angle in enumerate(np.linspace(170, 30, 7))}
    roof = ("sourcil_medial", "sourcil_2", "sourcil_3", "sourcil_4", "sourcil_lateral")
    places |= {name: towards(angle, 28) for name, angle in zip(roof, np.linspace(130, 90 - cover, 5), strict=True)}
    neck, shaft = towards(-40, 35), 55 - 70j
    places |= {"teardrop": -30 - 20j, "neck_upper": neck + towards(50, 16), "neck_lower": neck - towards(50, 16)}
    for level, centre in ("upper", shaft), ("lower", shaft + towards(-95, 50)):
        places |= {f"shaft_{level}_lateral": centre + 15, f"shaft_{level}_medial": centre - 15}
    values = measured("Pelvis", places, mirrored, other={"teardrop": -150 - 20j})
    chord = (130 + 90 - cover) / 2 - 90
    assert_values(values, {"Centre-edge angle": cover, "Acetabular index": chord, "Neck-shaft angle": 125})
    assert_values(values, {"Head radius": 24})
    assert [values["Least joint space"], values["Mean joint space"]] == pytest.approx([4, 4], abs=0.5)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_bow_leg(mirrored):
    """Lateral is to the right: the knee lies lateral to the line from hip to ankle."""
    knee, plateau = towards(-86, 440), towards(-86, 440) - 2j
    ankle = plateau + towards(-93, 360)
    places = {"head_lateral": 23 + 0j, "head_top": 23j, "head_medial": -23 + 0j, "ankle_centre": ankle}
    places |= {"femoral_notch": knee, "lateral_condyle": knee + towards(3, 25), "medial_condyle": knee - towards(3, 25)}
    places |= {"tibial_spines": plateau, "lateral_plateau": plateau + towards(2, 30)}
    places |= {"medial_plateau": plateau - towards(2, 30)}
    deviation = (knee / (ankle / abs(ankle))).imag
    expected = {"Hip-knee-ankle angle": -7, "mLDFA": 91, "MPTA": 85, "Mechanical axis deviation": deviation}
    assert_values(measured("Long leg", places, mirrored), expected | {"Leg length": abs(ankle - 23j)})
    assert deviation > 15
