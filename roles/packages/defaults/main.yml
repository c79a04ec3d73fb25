# A site's own names, in place of the usual ones.
package_names: {}
