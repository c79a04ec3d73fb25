/*
 * A stand-in for pyxis: a real SPANK plugin, which Slurm refuses unless it was compiled against the
 * headers of the same release. It takes --container-image, and starts no container: the tasks get
 * the image's name and the plugin's versions in $STAND_IN_PYXIS.
 */
#include <stdio.h>
#include <string.h>

#include <slurm/spank.h>

SPANK_PLUGIN(pyxis, 1)

static char *image;

static int take_image(int value, const char *argument, int is_remote)
{
	image = strdup(argument);
	return image ? 0 : -1;
}

static struct spank_option option = {
	"container-image", "IMAGE", "[pyxis] a stand-in, which starts no container", 1, 0, take_image,
};

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
	return spank_context() == S_CTX_SLURMD ? 0 : spank_option_register(spank, &option);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
	char text[512];

	if (!image)
		return 0;
	snprintf(text, sizeof(text), "%s by pyxis %s for Slurm %d.%02d", image, PYXIS_VERSION,
		 SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER), SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER));
	return spank_setenv(spank, "STAND_IN_PYXIS", text, 1);
}
