"""From files to a network: find a site's files and plugins, bind its text to features, and build."""

from cpnbuild.site.catalogue import FeatureLibrary, describe, feature_library
from cpnbuild.site.loading import Site, build, load, read_site
from cpnbuild.site.sources import bundled_sites, find_model

__all__ = [
    "FeatureLibrary",
    "Site",
    "build",
    "bundled_sites",
    "describe",
    "feature_library",
    "find_model",
    "load",
    "read_site",
]
