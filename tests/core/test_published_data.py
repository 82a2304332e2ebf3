"""Accuracy on Statlog and on ocean stations. test_papers.py has the papers' own experiments."""

import csv

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.model.chlorophyll import find_ocx

WAVELENGTHS = [412, 443, 490, 510, 555]
CHLOROPHYLL = {"variable": "chlorophyll", "wavelengths": WAVELENGTHS}


@pytest.fixture(scope="module")
def statlog(data):
    with (data / "statlog" / "statlog.csv").open() as file:
        rows = np.array(list(csv.reader(file))[1:])
    spectra, labels = rows[:, :-1].astype(float), rows[:, -1]
    return spectra[:4435], labels[:4435], spectra[4435:], labels[4435:]


@pytest.fixture(scope="module")
def seabam(data):
    rows = np.loadtxt(data / "seabam" / "seabam.csv", delimiter=",", skiprows=1)
    return rows[:, :-1], rows[:, -1]


def oc4(spectra):
    return np.exp(find_ocx(WAVELENGTHS).log_chlorophyll(spectra))


def test_defaults_on_statlog_are_accurate_calibrated_and_equal_to_scikit_learn(statlog):
    spectra, labels, test_spectra, test_labels = statlog
    fitted = QSVC().fit(spectra, labels)
    right = fitted.predict(test_spectra) == test_labels
    assert right.mean() >= 0.91

    scaler = StandardScaler().fit(spectra)
    peer = SVC(C=fitted.C_, gamma=fitted.gamma_).fit(scaler.transform(spectra), labels)
    assert right.mean() == pytest.approx(
        peer.score(scaler.transform(test_spectra), test_labels), abs=0.005
    )

    confidence = fitted.predict_proba(test_spectra).max(axis=1)
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    assert np.abs(gaps).sum() / len(right) < 0.05


def test_half_of_seabam_matches_scikit_learn_and_covers_the_other_half(seabam):
    spectra, measured = seabam
    train, test = np.split(np.random.default_rng(0).permutation(919), [460])
    ours = QSVR(**CHLOROPHYLL).fit(spectra[train], measured[train])
    lower, upper = ours.predict_interval(spectra[test])
    assert 0.86 <= np.mean((lower <= measured[test]) & (measured[test] <= upper)) <= 0.94

    model, link = ours.model_, ours.model_.link
    target = (np.log(measured) - link.baseline(spectra) - link.offset) / link.scale
    points = np.clip(model.features.points(spectra), model.domain.low, model.domain.high)
    peer = SVR(C=ours.C_, gamma=ours.gamma_, epsilon=0.05).fit(points[train], target[train])
    theirs = link.values(
        link.levels(
            peer.predict(points[test]) * link.scale,
            spectra[test],
            model.domain.mahalanobis(model.features.points(spectra[test])),
        )
    )
    rmse = [
        np.sqrt(np.mean((v - measured[test]) ** 2)) for v in (ours.predict(spectra[test]), theirs)
    ]
    assert rmse[0] == pytest.approx(rmse[1], rel=0.03)


def test_negative_blue_satellite_spectra_get_sane_values(data, seabam):
    with (data / "seabass" / "seawifs_validation.csv").open() as file:
        rows = list(csv.DictReader(line for line in file if not line.startswith("#")))
    spectra = np.array([[row[f"seawifs_rrs{nm}"] for nm in WAVELENGTHS] for row in rows], float)
    spectra = spectra[(spectra[:, 0] <= 0) & np.all(spectra > -999, axis=1)]
    estimates = QSVR(validate=False, **CHLOROPHYLL).fit(*seabam).predict(spectra)
    assert 0.5 < np.median(estimates) / np.median(oc4(spectra)) < 2
    assert estimates.min() > 0.1 and estimates.max() < 100
